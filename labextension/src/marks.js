// Draws spans in the colours of the current theme.

import { syntaxTree } from '@codemirror/language';
import { Decoration, EditorView, ViewPlugin } from '@codemirror/view';

// Each sets all three properties, to undo whatever the language made of the same text.
const look = (name, fontWeight = 'normal') => ({
  color: `var(--jp-${name})`,
  fontWeight,
  fontStyle: 'normal'
});

export const theme = EditorView.baseTheme({
  '.cm-telo-magic': look('mirror-editor-operator-color', 'bold'),
  '.cm-telo-name': look('mirror-editor-variable-color', 'bold'),
  '.cm-telo-option': look('mirror-editor-builtin-color'),
  '.cm-telo-value': look('mirror-editor-string-color'),
  '.cm-telo-prose': look('content-font-color1'),
  '.cm-telo-key': look('mirror-editor-def-color'),
  '.cm-telo-number': look('mirror-editor-number-color'),
  '.cm-telo-tag': look('mirror-editor-keyword-color', 'bold'),
  '.cm-telo-expression': {
    ...look('mirror-editor-operator-color'),
    backgroundColor: 'rgba(128, 128, 128, 0.14)',
    borderRadius: '3px'
  }
});

/** `spansOf(text, tree)` gives `[from, to, style]` for each piece to mark. */
export function marks(spansOf) {
  const draw = state =>
    Decoration.set(
      [...spansOf(state.doc.toString(), syntaxTree(state))]
        .filter(([from, to]) => from < to)
        .map(([from, to, style]) => Decoration.mark({ class: `cm-telo-${style}` }).range(from, to)),
      true
    );
  return ViewPlugin.define(
    view => ({
      decorations: draw(view.state),
      update({ docChanged, startState, state }) {
        if (docChanged || syntaxTree(startState) !== syntaxTree(state)) {
          this.decorations = draw(state);
        }
      }
    }),
    { decorations: plugin => plugin.decorations }
  );
}
