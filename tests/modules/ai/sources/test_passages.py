from telo_jupyter.modules.ai.sources.passages import HOW_TO_CITE, without_how_to_cite


def test_only_our_own_request_to_cite_is_taken_out():
    picture = [{"type": "image", "data": b"pixels", "mediaType": "image/png"}]
    contents = {"system": f"Be brief. {HOW_TO_CITE}", "user": HOW_TO_CITE, "tool": picture}
    messages = [{"role": role, "content": content} for role, content in contents.items()]

    kept = [message["content"] for message in without_how_to_cite(messages)]

    assert kept == ["Be brief.", HOW_TO_CITE, picture]
