"""Reading a named pipe, as which a password manager may offer `.env`, without blocking."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from telo_jupyter.secrets.dotenv.lines import MAX_SIZE

#: How long a writer has to turn up, and then to finish. It may first ask a person for leave.
WRITER_SECONDS = 2.0
APPROVAL_SECONDS = 60.0
_POLL_SECONDS = 0.05


async def read_pipe(path: Path) -> bytes:
    """All that one writer sends, or nothing if none does so in time."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    started, content, has_had_a_writer = loop.time(), b"", False
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        loop.add_reader(pipe, is_readable.set)
        while (waited := loop.time() - started) < APPROVAL_SECONDS:
            try:
                while len(content) <= MAX_SIZE and (chunk := os.read(pipe, MAX_SIZE)):
                    content += chunk
                if content or has_had_a_writer or waited > WRITER_SECONDS:
                    return content
            except BlockingIOError:
                has_had_a_writer = True
            is_readable.clear()
            # macOS does not always report a pipe as readable when its writer leaves.
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await is_readable.wait()
        return b""
    finally:
        loop.remove_reader(pipe)
        os.close(pipe)
