# What the examples of the manual leave out. Lines of equals signs part lib.yaml, more.yaml and
# then the cells.
kind: Telo.Library
metadata: {name: Parrots}
variables:
  subject: {type: string, default: Hello, minLength: 1}
secrets:
  word: {type: string, default: cracker}
exports: {kinds: [Parrot, Ai.Text], resources: [Polly, Words]}
---
kind: Telo.JsonSchema
metadata: {name: Words}
schema: {type: object, properties: {prompt: {type: string, pattern: "^H"}}}
---
kind: Telo.Definition
metadata: {name: Parrot}
extends: Ai.Model
controllers: ["python:Shouter"]
---
kind: Self.Parrot
metadata: {name: Polly}
says: "${{ variables.subject }}, ${{ size(secrets.word) }}"
# ====
kind: Run.Value
metadata: {name: Included}
value: !include-text note.txt
# ====
kind: Telo.Application
metadata: {name: app, version: 1.0.0}
include: [more.yaml]
variables:
  count: {env: FUZZED_COUNT, type: integer, default: 2, maximum: 5}
  shape: {env: FUZZED_SHAPE, type: object, default: {a: [1]}, properties: {a: {type: array}}}
secrets:
  mine: {env: FUZZED_WORD, type: string}
imports:
  Birds: {source: ./lib.yaml, secrets: {word: !cel secrets.mine}, variables: {subject: birds}}
  Flow: std/run@1.0.0
targets:
  - {name: first, invoke: !ref Asker, inputs: {prompt: Hi}, when: !cel variables.count > 1}
  - !ref Quiet
---
kind: Telo.Import
metadata: {name: Again}
source: ./lib.yaml
---
kind: Birds.Parrot
metadata: {name: Mine}
says: "${{ resources.Birds.variables.subject }} ${{ variables.shape }} ${{ module.name }}"
---
kind: Ai.Text
metadata: {name: Asker}
model: !ref Birds.Polly
system: "${{ resources.Mine.says }}"
options: {temperature: 0, maxTokens: !cel variables.count}
---
kind: Flow.Sequence
metadata: {name: Quiet}
steps: [{name: one, invoke: !ref Included}]
# ====
kind: Python.Function
metadata: {name: Adder}
function: add
---
kind: Python.Tools
metadata: {name: Own}
functions: [add]
---
kind: Ai.Tools
metadata: {name: Listed}
tools:
  - tool: !ref Adder
    name: sum
    description: Adds.
    parameters: {type: object, properties: {a: {type: integer}}}
    inputs: {a: "${{ arguments.a }}"}
    result: "${{ result }}"
---
kind: Ai.AgentStream
metadata: {name: Agent}
model: !ref M
maxSteps: 2
onMaxSteps: return
onToolError: throw
toolTimeout: 5
maxTotalTokens: 100
toolProviders:
  - {provider: !ref Listed, prefix: my_, parallel: true}
  - {provider: !ref Own, include: [add], exclude: [], approve: []}
---
kind: Ai.Text
metadata: {name: Typed}
model: !ref M
schema: {type: object, properties: {a: {$ref: "#/$defs/n"}}, $defs: {n: {type: integer}}}
# ====
kind: Telo.JsonSchema
metadata: {name: Base}
schema: {type: object, required: [count], properties: {count: {type: integer, default: 1}}}
rules: [{condition: !cel this.count > 0, code: ERR_SMALL, message: Too small.}]
---
kind: Telo.JsonSchema
metadata: {name: Order}
extends: [Base]
schema: {type: object}
---
kind: Telo.Abstract
metadata: {name: Store}
capability: Telo.Invocable
inputType: Order
---
kind: Telo.Definition
metadata: {name: Shop}
extends: Self.Store
controllers: ["python:Shouter"]
schema: {properties: {helpers: {type: array, items: {x-telo-ref: Telo.Invocable}}}}
---
kind: Self.Shop
metadata: {name: Corner}
helpers: [{kind: Run.Value, value: 1}]
---
kind: Run.Sequence
metadata: {name: Everything}
inputType: !ref Order
outputType: {kind: Telo.JsonSchema, schema: {type: object}}
with: [{kind: Run.Value, metadata: {name: Inner}, value: 3}]
steps:
  - {name: a, invoke: !ref Inner, timeout: 500, retry: {attempts: 1, delay: 1ms}}
  - name: b
    if: !cel inputs.count > 9
    then: [{name: c, throw: {code: ERR_BIG, message: Big., data: {n: 1}}}]
    elseif: [{if: !cel inputs.count > 0, then: [{name: d, value: 1}]}]
  - name: e
    switch: !cel string(inputs.count)
    cases: {"2": [{name: f, invoke: !ref Corner, inputs: {count: 1}}]}
    default: [{name: g, value: 2}]
  - {name: h, while: !cel "!has(steps.i)", do: [{name: i, value: 1}]}
  - name: j
    try: [{name: k, throw: {code: ERR_K, message: K.}}]
    catch: [{name: l, value: !cel error.code}]
    finally: [{name: m, value: 0}]
outputs: {all: !cel steps}
