# Answers one question about some numbers.
kind: Telo.Application
metadata: {name: Averages}
imports:
  Ai: oci://ghcr.io/telorun/ai@0.16.3
  AiOpenai: oci://ghcr.io/telorun/ai-openai@0.15.3
  Assert: oci://ghcr.io/telorun/assert@0.18.0
  Local: telo-jupyter/local@0.2.0
  PlainText: oci://ghcr.io/telorun/plain-text-codec@0.10.3
  Run: oci://ghcr.io/telorun/run@0.24.2
variables:
  url: {env: CHAT_URL, type: string}  # any OpenAI-compatible server
secrets:
  hostedApiKey: {env: TELO_HOSTED_API_KEY, type: string}
targets:
  - name: report
    invoke: !ref Report
    inputs: {numbers: [2, 4]}
---
kind: Telo.JsonSchema
metadata: {name: Numbers}
schema:
  type: object
  required: [numbers]
  properties: {numbers: {type: array, items: {type: number}}}
---
kind: AiOpenai.OpenaiModel
metadata: {name: Hosted}
model: small
baseUrl: "${{ variables.url }}"
apiKey: "${{ secrets.hostedApiKey }}"
options: {temperature: 0}
---
kind: Local.Model  # for when there is no server
metadata: {name: Spare}
---
kind: Ai.AgentStream
metadata: {name: Analyst}
model: !ref Hosted
system: |
  Use the tool.
  Answer in one sentence.
toolProviders:
  - provider:
      kind: Ai.Tools
      tools:
        - name: average
          tool: {kind: Run.Value, value: !cel "avg(inputs.data)", inputs: {data: {}}}
          parameters: {type: object, properties: {data: {type: array}}}
---
kind: Run.Sequence
metadata: {name: Report}
inputType: Numbers
steps:
  - name: ask
    invoke: !ref Analyst
    inputs: {prompt: "What is the average of ${{ inputs.numbers }}?"}
  - name: encode
    invoke: {kind: PlainText.Encoder}
    inputs: {input: !cel steps.ask.result.output}
  - name: gather
    invoke: {kind: PlainText.Decoder}
    inputs: {input: !cel steps.encode.result.output}
  - name: hasNumber
    invoke: !ref Assert.matches
    inputs: {actual: !cel steps.gather.result.text, pattern: '\d'}
outputs: {answer: !cel steps.gather.result.text}
---
kind: Ai.Prompt
metadata: {name: Parity}
model: !ref Hosted
template: "Is ${{ inputs.number }} even?"
schema: {type: boolean}
examples:
  - {inputs: {number: 2}, output: true}
