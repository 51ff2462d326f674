// Stop, the answers to an approval, and the buttons of a code block.
//
// Each is an element made here, with a listener of its own, so no markup can stand in for one.
// Stop and the approvals exist only while the kernel's status says so.

import './buttons.css';

const ANSWERS = [
  ['Allow', 'Allow this call', 'y'],
  ['Always', 'Always allow this tool', 'a'],
  ['Deny', 'Deny this call', 'n']
];
// A draft's code comes in pieces, and may be cut short.
const BARE_CODE = '.telo-output .highlight > pre:first-child:not(.telo-draft *)';
const FEEDBACK_MS = 1500;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(label, name, act) {
  const made = element('button', 'telo-button', label);
  made.type = 'button';
  made.title = made.ariaLabel = name;
  // The second half of a double click would land on whatever has taken this one's place.
  made.addEventListener('click', event => event.detail < 2 && act(made));
  return made;
}

function group(className, name, ...children) {
  const made = element('div', className, ...children);
  made.setAttribute('role', 'group');
  made.ariaLabel = name;
  // Or the notebook would take Enter and Space for its own shortcuts.
  made.dataset.lmSuppressShortcuts = 'true';
  return made;
}

export class Buttons {
  #notebook;
  #runs;
  /** What is on the page, by the id of its view or question. */
  #controls = new Map();
  #frame = 0;

  constructor(panel, runs) {
    this.#notebook = panel.content;
    this.#runs = runs;
    const redraw = () => (this.#frame ||= requestAnimationFrame(() => this.#draw()));
    const observer = new MutationObserver(changes => {
      if (changes.some(({ target }) => !target.closest('.cm-editor'))) {
        redraw();
      }
    });
    observer.observe(this.#notebook.node, { childList: true, subtree: true });
    runs.listeners.add(redraw);
    panel.disposed.connect(() => {
      observer.disconnect();
      runs.listeners.delete(redraw);
      cancelAnimationFrame(this.#frame);
    });
  }

  #draw() {
    this.#frame = 0;
    for (const code of this.#notebook.node.querySelectorAll(BARE_CODE)) {
      code.before(this.#codeButtons(code));
    }
    const wanted = new Set();
    const place = (id, parent, make) => {
      wanted.add(id);
      const control = this.#controls.get(id) ?? make();
      this.#controls.set(id, control);
      if (control.node.parentNode !== parent) {
        parent.append(control.node);
      }
    };
    // One Stop serves a cell, however many views it has.
    for (const { cell: id, question } of this.#runs.views.values()) {
      const cell = this.#notebook.widgets.find(each => each.model.id === id);
      const wrapper = cell?.outputArea?.node.parentNode;
      if (wrapper) {
        place(id, wrapper, () => this.#stop(cell));
      }
      if (wrapper && question) {
        const slots = cell.outputArea.node.getElementsByClassName(`telo-slot-${question.id}`);
        const slot = [...slots].find(each => each.offsetParent);
        place(question.id, slot ?? cell.node, () => this.#approval(cell, question));
      }
    }
    for (const [id, { node, cell, end }] of this.#controls) {
      if (!wanted.has(id)) {
        if (node.contains(document.activeElement)) {
          cell.node.focus({ preventScroll: true });
        }
        this.#controls.delete(id);
        node.remove();
        end?.();
      }
    }
  }

  #stop(cell) {
    const stop = button('Stop', 'Stop this run', () => this.#runs.stop());
    return { cell, node: group('telo-stop', 'Running', stop) };
  }

  #approval(cell, question) {
    const answers = ANSWERS.map(([label, name, value]) =>
      button(label, name, () => this.#runs.answer(question, value))
    );
    // The call is shown whole here too, where a reload has taken the input box that showed it.
    const call = question.text.slice(0, question.text.lastIndexOf('?') + 1);
    const node = group('telo-approval', call, element('code', 'telo-asked', call), ...answers);
    // JupyterLab leaves a box on the page unless it was answered by typing.
    const [box] = cell.outputArea.widgets.filter(isOpenInputBox).slice(-1);
    const end = () => {
      if (box && !box.isDisposed && isOpenInputBox(box)) {
        if (box.node.contains(document.activeElement)) {
          cell.node.focus({ preventScroll: true });
        }
        box.dispose();
      }
    };
    return { cell, node, end };
  }

  #codeButtons(code) {
    // What is seen, and not what a notebook from elsewhere may have hidden in it.
    const source = () => code.innerText;
    const copy = button('Copy', 'Copy this code', async self => {
      self.textContent = (await copyText(source())) ? 'Copied' : 'Not copied';
      setTimeout(() => (self.textContent = 'Copy'), FEEDBACK_MS);
    });
    copy.ariaLive = 'polite';
    const insert = button('Insert below', 'Insert below, as a new cell', () => {
      const notebook = this.#notebook;
      const index = notebook.widgets.findIndex(cell => cell.node.contains(code)) + 1;
      const cell = { cell_type: 'code', source: source(), metadata: { trusted: true } };
      notebook.model.sharedModel.insertCell(index, cell);
      notebook.activeCellIndex = index;
      notebook.deselectAll();
      notebook.activate();
    });
    return group('telo-code-buttons', 'Code', copy, insert);
  }
}

function isOpenInputBox(widget) {
  return (
    widget.hasClass('jp-OutputArea-stdin-item') && !widget.hasClass('jp-OutputArea-stdin-hiding')
  );
}

/** `navigator.clipboard` is missing on a server that is reached by plain HTTP. */
async function copyText(text) {
  if (navigator.clipboard) {
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false
    );
  }
  const fill = event => {
    event.clipboardData.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill, { once: true });
  const done = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  return done;
}
