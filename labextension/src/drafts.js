// A draft is the static copy of a live view, in the output below the view's widget.
// telo_jupyter/notebook/views/draft.py makes it, and names the request that runs its cell.

export const WIDGET = 'application/vnd.jupyter.widget-view+json';
export const BLANK = { output_type: 'display_data', data: { 'text/plain': '' }, metadata: {} };

/** Each draft among a cell model's outputs, as `{ index, request, count }`. */
export function draftsOf(cell) {
  return Array.from({ length: cell.outputs?.length ?? 0 }, (_, index) => ({
    ...cell.outputs.get(index).metadata.telo,
    index
  })).filter(({ request }) => typeof request === 'string');
}

function widgetAbove(cell, index) {
  return index > 0 ? cell.outputs.get(index - 1).data[WIDGET]?.model_id : undefined;
}

/** Takes away the widgets that can no longer be drawn, which uncovers their drafts. */
export function uncoverDrafts(cell) {
  for (const { index } of draftsOf(cell)) {
    if (widgetAbove(cell, index)) {
      cell.outputs.set(index - 1, BLANK);
    }
  }
}

/** The kernel sends drafts sparingly. This brings them level with the widgets, by their states. */
export function completeDrafts(cell, states) {
  const htmlOf = id => states.get(id)?.value ?? states.get(id)?.children?.map(htmlOf).join('');
  for (const { index } of draftsOf(cell)) {
    const draft = cell.outputs.get(index).toJSON();
    const live = htmlOf(`IPY_MODEL_${widgetAbove(cell, index)}`);
    const page = parsed(draft.data['text/html'] ?? '');
    const body = page.querySelector('.telo-output');
    if (live && body) {
      const notice = body.firstChild;
      body.replaceChildren(notice, ...withStylesInline(live));
      cell.outputs.set(index, { ...draft, data: { ...draft.data, 'text/html': page.innerHTML } });
    }
  }
}

/** In a document of its own, where nothing loads or runs. */
function parsed(html) {
  return new DOMParser().parseFromString(html, 'text/html').body;
}

/** An untrusted notebook drops stylesheets. */
function withStylesInline(html) {
  const view = parsed(`<div class="telo-live">${html}</div>`).firstChild;
  for (const style of view.querySelectorAll('style')) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(style.textContent);
    for (const rule of [...sheet.cssRules].filter(each => each.selectorText)) {
      for (const element of view.querySelectorAll(rule.selectorText)) {
        element.style.cssText = rule.style.cssText + element.style.cssText;
      }
    }
    style.remove();
  }
  return view.childNodes;
}
