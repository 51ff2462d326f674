"""Each contender's cells, as its own documentation would write them.

Every cell reads `prompt`, or `prompts` for a batch. The expression beside it gives the answer.
"""

from __future__ import annotations

from dataclasses import dataclass, field

MODEL = "gpt-4o-mini"
SYSTEM = "Be brief."
CONCURRENCY = 64
TOOL = '''
def add_one(number: int) -> int:
    """The number that follows this one."""
    return number + 1
'''


@dataclass(frozen=True)
class Task:
    cell: str
    answer: str
    #: Cells that run before the clock starts.
    setup: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contender:
    name: str
    requirements: tuple[str, ...]
    #: From nothing to being able to ask.
    start: tuple[str, ...]
    #: Asks once, and shows the answer.
    first: str
    #: One line that asks, with no history, and shows nothing.
    ask: Task
    stream: Task | None = None
    agent: Task | None = None
    batch: Task | None = None
    #: These switch off what it would fetch or report.
    variables: dict[str, str] = field(default_factory=dict)


TELO = Contender(
    "telo-jupyter",
    ("--editable", ".[local]", "pandas"),
    start=(
        "%load_ext telo_jupyter",
        f"""%%telo
kind: AiOpenai.OpenaiModel
metadata: {{name: Gpt}}
model: {MODEL}
---
kind: Ai.Text
metadata: {{name: Bot}}
model: !ref Gpt
system: {SYSTEM}
""",
    ),
    first="%ai_text Bot ${{ prompt }}",
    ask=Task("r = %ai_text Bot ${{ prompt }}", "r.text"),
    stream=Task("%ai_stream Bot --into r ${{ prompt }}", "r.text"),
    agent=Task(
        "%ai_agent Counter --into r ${{ prompt }}",
        "r.text",
        (
            TOOL,
            """%%telo
kind: Ai.Agent
metadata: {name: Counter}
model: !ref Gpt
maxSteps: 1000
toolProviders: [{provider: {kind: Python.Tools, functions: [add_one]}}]
""",
        ),
    ),
    batch=Task(
        f"%%ai_map Bot prompts --into r --concurrency {CONCURRENCY}\n${{{{ row }}}}",
        "list(r.text)",
    ),
)

OPENAI = Contender(
    "openai",
    ("openai",),
    start=(
        f"""import openai
client = openai.OpenAI()

def ask(client, prompt):
    messages = [{{"role": "system", "content": "{SYSTEM}"}}, {{"role": "user", "content": prompt}}]
    return client.chat.completions.create(model="{MODEL}", messages=messages)
""",
    ),
    first="print(ask(client, prompt).choices[0].message.content)",
    ask=Task("r = ask(client, prompt)", "r.choices[0].message.content"),
    batch=Task(
        "r = await asyncio.gather(*map(one, prompts))",
        "[each.choices[0].message.content for each in r]",
        (
            f"""import asyncio
async_client, slots = openai.AsyncOpenAI(), asyncio.Semaphore({CONCURRENCY})

async def one(prompt):
    async with slots:
        return await ask(async_client, prompt)
""",
        ),
    ),
)

CHATLAS = Contender(
    "chatlas",
    ("chatlas",),
    start=(
        f"""import os, chatlas
chat = chatlas.ChatOpenAICompletions(
    model="{MODEL}", system_prompt="{SYSTEM}", base_url=os.environ["OPENAI_BASE_URL"]
)
""",
    ),
    first="r = chat.chat(prompt)",
    ask=Task("chat.set_turns([]); r = chat.chat(prompt, echo='none', stream=False)", "r.content"),
    stream=Task("chat.set_turns([]); r = chat.chat(prompt)", "r.content"),
    agent=Task(
        "chat.set_turns([]); r = chat.chat(prompt)",
        "chat.get_last_turn().text",
        (TOOL, "chat.register_tool(add_one)"),
    ),
    batch=Task(
        "chat.set_turns([])\n"
        f"r = await chatlas.parallel_chat_text(chat, prompts, max_active={CONCURRENCY}, rpm=10**9)",
        "list(r)",
    ),
)

PYDANTIC_AI = Contender(
    "pydantic-ai-slim",
    ("pydantic-ai-slim[openai]",),
    start=(
        f"""import pydantic_ai
agent = pydantic_ai.Agent("openai-chat:{MODEL}", instructions="{SYSTEM}")
""",
    ),
    first="print((await agent.run(prompt)).output)",
    ask=Task("r = await agent.run(prompt)", "r.output"),
    stream=Task(
        """r = []
async with agent.run_stream(prompt) as run:
    async for delta in run.stream_text(delta=True):
        print(delta, end="")
        r.append(delta)
""",
        "''.join(r)",
    ),
    agent=Task(
        "r = await agent.run(prompt, usage_limits=pydantic_ai.UsageLimits(request_limit=1000))\n"
        "print(r.output)",
        "r.output",
        (TOOL, "agent.tool_plain(add_one)"),
    ),
    batch=Task(
        "r = await asyncio.gather(*map(one, prompts))",
        "[each.output for each in r]",
        (
            f"""import asyncio
slots = asyncio.Semaphore({CONCURRENCY})

async def one(prompt):
    async with slots:
        return await agent.run(prompt)
""",
        ),
    ),
    variables={"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"},
)

JUPYTER_AI_MAGICS = Contender(
    "jupyter-ai-magics",
    ("jupyter-ai-magics", "langchain-openai<0.4"),
    start=("%load_ext jupyter_ai_magics", "%config AiMagics.max_history = 0"),
    first=f"%%ai openai-chat:{MODEL} --format text\n{{prompt}}",
    ask=Task(
        f"r = get_ipython().run_cell_magic('ai', 'openai-chat:{MODEL} --format text', prompt)",
        "r.text",
    ),
    variables={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
)

JUPYTER_AI_COMMANDS = Contender(
    "jupyter-ai-magic-commands",
    ("jupyter-ai-magic-commands",),
    # It keeps its default of two earlier exchanges: with `max_history = 0` it sends them all.
    start=("%load_ext jupyter_ai_magic_commands",),
    first=f"%%ai openai/{MODEL} --format text\n{{prompt}}",
    ask=Task(
        f"r = get_ipython().run_cell_magic('ai', 'openai/{MODEL} --format text', prompt)", "r.text"
    ),
    variables={
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        # In its default mode it loads any .env above its own folder.
        "LITELLM_MODE": "PRODUCTION",
        "HF_HUB_OFFLINE": "1",
    },
)

JUPYTER_AI = (JUPYTER_AI_MAGICS, JUPYTER_AI_COMMANDS)
EVERYONE = (TELO, OPENAI, CHATLAS, PYDANTIC_AI, *JUPYTER_AI)
