"""A stand-in for the runtime, for testing a controller on its own."""

from pathlib import Path

from telo_jupyter.errors import InvokeError


class FakeContext:
    def __init__(self, name="Gpt", kind="AiOpenai.OpenaiModel", env=None, directory=None):
        self.name = name
        self.label = f"{name} ({kind})"
        self.directory = directory or Path.cwd()
        self.variables = env or {}
        self.protected = set()
        self.reports = []

    def env(self, name):
        return self.variables.get(name)

    async def secret(self, name):
        if not self.variables.get(name):
            raise InvokeError("ERR_SECRET_MISSING", f"{name} is not set.")
        self.protect(self.variables[name])
        return self.variables[name]

    def protect(self, value):
        self.protected.add(value)

    def redact(self, text):
        for value in sorted(self.protected, key=len, reverse=True):
            text = text.replace(value, "[redacted]")
        return text

    def report(self, progress):
        self.reports.append(progress)

    async def on_caller(self, work):
        return work()
