// Gives each code cell the language that its first line asks for, and each notebook its buttons.

import { yaml } from '@codemirror/lang-yaml';
import { indentUnit, StreamLanguage } from '@codemirror/language';
import { Compartment, EditorState, Prec } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import { EditorExtensionRegistry, IEditorExtensionRegistry } from '@jupyterlab/codemirror';
import { CONTEXT_PROVIDER_ID, ICompletionProviderManager } from '@jupyterlab/completer';

import { Buttons } from './buttons.js';
import { marks, theme } from './marks.js';
import { Runs } from './runs.js';
import { endsInLineMagic, manifestSpans, promptSpans, pythonSpans } from './spans.js';

const prose = StreamLanguage.define({ name: 'prompt', token: line => void line.skipToEnd() });

const MANIFEST = [yaml(), indentUnit.of('  '), marks(manifestSpans)];
const PROMPT = [prose, EditorView.lineWrapping, marks(promptSpans)];
const PYTHON = [marks(pythonSpans)];

function modeOf(text) {
  if (/^\s*%%telo(\s|$)/.test(text)) {
    return MANIFEST;
  }
  return /^\s*%%ai_(text|stream|agent|map|eval|fix|image)(\s|$)/.test(text) ? PROMPT : PYTHON;
}

function followFirstLine(text) {
  const mode = new Compartment();
  const follow = EditorState.transactionExtender.of(change => {
    const wanted = change.docChanged && modeOf(change.newDoc.sliceString(0, 200));
    return wanted && wanted !== mode.get(change.startState)
      ? { effects: mode.reconfigure(wanted) }
      : null;
  });
  // The first language wins, and the first marks go innermost, where their colours show.
  return [Prec.highest(mode.of(modeOf(text))), follow, theme];
}

const highlighting = {
  id: 'telo-jupyter:highlighting',
  description: 'Highlights %%telo cells as YAML, and prompts as prose.',
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate(_, registry) {
    registry.addExtension({
      name: 'telo-jupyter:highlighting',
      factory: ({ model }) =>
        model.sharedModel.cell_type === 'code'
          ? EditorExtensionRegistry.createImmutableExtension(
              followFirstLine(model.sharedModel.getSource())
            )
          : null
    });
  }
};

// JupyterLab adds every token of a cell to the kernel's completions, which buries those that fit.
const completions = {
  id: 'telo-jupyter:completions',
  description: 'Leaves completion in our magics to the kernel.',
  autoStart: true,
  requires: [ICompletionProviderManager],
  activate(app, manager) {
    app.restored.then(() => {
      const tokens = manager.getProviders?.().get(CONTEXT_PROVIDER_ID);
      if (tokens) {
        const fetch = tokens.fetch.bind(tokens);
        tokens.fetch = async (request, ...rest) =>
          modeOf(request.text) !== PYTHON || endsInLineMagic(request.text.slice(0, request.offset))
            ? { start: request.offset, end: request.offset, items: [] }
            : fetch(request, ...rest);
      }
    });
  }
};

const buttons = {
  id: 'telo-jupyter:buttons',
  description: 'Adds buttons to answers and agents, and carries a run over a reload.',
  autoStart: true,
  activate(app) {
    // Two views of one notebook share a context.
    const runs = new WeakMap();
    app.docRegistry.addWidgetExtension('Notebook', {
      createNew(panel, context) {
        runs.set(context, runs.get(context) ?? new Runs(context));
        new Buttons(panel, runs.get(context));
      }
    });
  }
};

export default [highlighting, completions, buttons];
