// Follows a notebook's live views by the kernel's messages, and carries them over a reload.

import { BLANK, completeDrafts, draftsOf, uncoverDrafts, WIDGET } from './drafts.js';

// See telo_jupyter/notebook/views/buttons.py and telo_jupyter/notebook/latest.py.
const STATUS = 'application/vnd.telo.status+json';
const LATEST_OUTPUTS = "__import__('sys').modules['telo_jupyter.notebook.latest'].outputs()";
const OUTPUT_TYPES = ['display_data', 'execute_result', 'stream', 'error'];

export class Runs {
  /** The latest status of each live view, by its id. */
  views = new Map();
  /** Called when `views` has changed. */
  listeners = new Set();
  /** The cell of each request that an earlier page sent. JupyterLab drops their outputs. */
  #inherited = new Map();
  /** Whether the kernel may still be working through the cells that an earlier page queued. */
  #isCatchingUp = false;
  #widgetStates = new Map();
  #context;

  constructor(context) {
    this.#context = context;
    const session = context.sessionContext;
    const leave = () => this.#keepForNextPage();
    window.addEventListener('pagehide', leave);
    context.disposed.connect(() => window.removeEventListener('pagehide', leave));
    context.saveState.connect((_, state) => state === 'started' && this.#completeDrafts());
    session.statusChanged.connect((_, status) => {
      if (['restarting', 'autorestarting', 'dead'].includes(status)) {
        this.#loseKernel();
      }
    });
    context.ready.then(() => {
      this.#takeFromLastPage();
      session.kernelChanged.connect(() => this.#connect());
      this.#connect();
    });
  }

  get #kernel() {
    return this.#context.sessionContext.session?.kernel;
  }

  get #cells() {
    return [...this.#context.model.cells];
  }

  #cell(id) {
    return this.#cells.find(cell => cell.id === id && cell.type === 'code');
  }

  stop() {
    return this.#kernel?.interrupt();
  }

  /** The kernel takes this reply for that one question, from whichever page. */
  answer(question, value) {
    const request = { msg_type: 'input_request', msg_id: question.id };
    this.#kernel?.sendInputReply({ status: 'ok', value }, request);
  }

  #connect() {
    this.#loseKernel();
    this.#kernel?.anyMessage.connect((kernel, { msg, direction }) => {
      if (kernel !== this.#kernel) {
        return;
      }
      if (direction === 'recv' && msg.channel === 'iopub') {
        this.#receive(msg);
      } else if (msg.header.msg_type === 'execute_request') {
        this.#disinherit(cell => cell.id === msg.metadata.cellId);
      }
    });
    for (const cell of this.#cells) {
      for (const { request } of draftsOf(cell)) {
        this.#inherited.set(request, cell);
      }
    }
    if (this.#kernel && this.#inherited.size) {
      // It fails if the kernel goes, and then the drafts are all that there is.
      this.#catchUp().catch(() => {});
    }
  }

  /** Fetches the results that came while no page was there. A busy kernel answers when it is done. */
  async #catchUp() {
    this.#isCatchingUp = true;
    const request = { code: '', silent: true, user_expressions: { outputs: LATEST_OUTPUTS } };
    const reply = await this.#kernel.requestExecute(request).done;
    this.#isCatchingUp = false;
    const outputs = reply.content.user_expressions?.outputs?.data?.['application/json'] ?? {};
    for (const cell of this.#cells) {
      for (const { index, request, count } of draftsOf(cell)) {
        if (Object.hasOwn(outputs, request)) {
          uncoverDrafts(cell);
          cell.outputs.set(index, { ...BLANK, data: outputs[request] });
          cell.executionCount = count;
        }
      }
    }
  }

  #receive({ header, parent_header: parent, content }) {
    const type = header.msg_type;
    const status = type === 'update_display_data' && content.data[STATUS];
    if (status) {
      this.#noteStatus(status, parent.session !== this.#kernel.clientId);
    } else if (type === 'status' && content.execution_state === 'idle') {
      this.#forgetViews(view => view.request === parent.msg_id);
      this.#disinherit((_, request) => request === parent.msg_id);
    } else if (this.#inherited.has(parent.msg_id)) {
      deliver(this.#inherited.get(parent.msg_id), type, content);
    } else if (this.views.size && ['comm_open', 'comm_msg'].includes(type)) {
      const id = `IPY_MODEL_${content.comm_id}`;
      this.#widgetStates.set(id, { ...this.#widgetStates.get(id), ...content.data?.state });
    }
  }

  #noteStatus(status, isOfAnotherPage) {
    const cell = this.#cell(status.cell);
    const isNew = status.running && !this.views.has(status.view);
    if (isNew && cell && isOfAnotherPage && this.#isCatchingUp) {
      if (!this.#inherited.has(status.request)) {
        this.#inherited.set(status.request, cell);
        cell.outputs.clear();
      }
      uncoverDrafts(cell);
      cell.executionState = 'running';
    }
    this.views.set(status.view, status);
    this.#forgetViews(view => !view.running);
  }

  #forgetViews(isOver) {
    const count = this.views.size;
    [...this.views.values()].filter(isOver).forEach(({ view }) => this.views.delete(view));
    if (!this.views.size) {
      this.#widgetStates.clear();
    }
    if (count) {
      this.listeners.forEach(listener => listener());
    }
  }

  #disinherit(isOver) {
    for (const [request, cell] of this.#inherited) {
      if (isOver(cell, request)) {
        this.#inherited.delete(request);
        cell.executionState = 'idle';
      }
    }
  }

  #runningCells() {
    return [...this.views.values()].map(view => this.#cell(view.cell)).filter(Boolean);
  }

  #completeDrafts() {
    this.#runningCells().forEach(cell => completeDrafts(cell, this.#widgetStates));
  }

  #loseKernel() {
    this.#completeDrafts();
    this.#runningCells().forEach(uncoverDrafts);
    this.#forgetViews(() => true);
    this.#disinherit(() => true);
    this.#isCatchingUp = false;
  }

  get #storageKey() {
    return `telo-jupyter:running:${this.#context.path}`;
  }

  /** The file may be older than a running cell, or lack it. */
  #keepForNextPage() {
    this.#completeDrafts();
    const kept = this.#runningCells().map(cell => [this.#cells.indexOf(cell), cell.toJSON()]);
    if (kept.length && !this.#context.model.collaborative) {
      sessionStorage.setItem(this.#storageKey, JSON.stringify(kept));
    }
  }

  #takeFromLastPage() {
    const kept = JSON.parse(sessionStorage.getItem(this.#storageKey) ?? '[]');
    sessionStorage.removeItem(this.#storageKey);
    const notebook = this.#context.model.sharedModel;
    for (const [index, saved] of kept) {
      if (!this.#cell(saved.id)) {
        const empty = { cell_type: 'code', id: saved.id, metadata: saved.metadata };
        notebook.insertCell(Math.min(index, notebook.cells.length), empty);
      }
      const cell = this.#cell(saved.id);
      cell.sharedModel.setSource(saved.source);
      cell.outputs.clear();
      saved.outputs.forEach(output => cell.outputs.add(output));
      uncoverDrafts(cell);
    }
  }
}

/** Does for an inherited request what JupyterLab does for its own, with drafts for widgets. */
function deliver(cell, type, { transient, ...content }) {
  const draft = draftsOf(cell).at(-1);
  if (type === 'update_display_data' && transient?.display_id?.startsWith('telo-draft')) {
    const output = { ...content, output_type: 'display_data' };
    draft ? cell.outputs.set(draft.index, output) : cell.outputs.add(output);
    cell.executionCount = draft?.count ?? null;
  } else if (OUTPUT_TYPES.includes(type) && !content.data?.[WIDGET]) {
    cell.outputs.add({ ...content, output_type: type });
  }
}
