import pytest

from telo_jupyter.modules.ai.result import Result


def code_of(text, reason="stop"):
    return Result("M", text=text, state="finished", finish_reason=reason).code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Try:\n```python\nx = 1\n```\nThen:\n~~~py\nprint(x)\n~~~", "x = 1\n\nprint(x)"),
        ("```bash\npip install a\n```\n```Python\nimport a\n```\n```\n[1]\n```", "import a"),
        ("```\nprint(2)\n```\nIt prints:\n```\n2\n```", "print(2)"),
        ("```text\nHi\n```\n```sql\nSELECT 1\n```\n```sh\nls\n```", "SELECT 1"),
        ("1. Run:\n\n   ```python\n   if a:\n       b()\n   ```", "if a:\n    b()"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
        ("```python\n>>> for n in a:\n...     print(n)\n1\n```", "for n in a:\n    print(n)"),
        ("```yaml\n%%telo\nkind: X\n```", "%%telo\nkind: X"),
        ("```python\nx = 1", "x = 1"),
        ("import os\nos.getcwd()\n", "import os\nos.getcwd()"),
        ("Paris", ""),
        ('{"a": 1}', ""),
        ("Call `len(x)` for that.", ""),
    ],
)
def test_the_code_of_an_answer(text, code):
    assert code_of(text) == code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```python\nx = 1\n```\nThis sets", "x = 1"),
        ("```python\nx = 1\n```", "x = 1"),
        ("```python\nx = 1\n```\n```python\nremove(everything", ""),
        ("```python\nx = 1\n", ""),
        ("x = 1", ""),
    ],
)
def test_half_a_program_is_no_code(text, code):
    assert code_of(text, "length") == code
