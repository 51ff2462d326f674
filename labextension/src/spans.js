// What to mark in each sort of cell, as `[from, to, style]`. No two spans overlap.

const LINE_MAGIC =
  /^([ \t]*(?:(?:[\w., ]|\[[^\]\n]*\])+=[ \t]*)?)(%(?:ai_(?:text|stream|agent|map|eval|fix|image)|telo)\b.*)/gm;
const STRING_OR_BRACE = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\.|[{}]/g;
const WORD = /(?:\$\{\{.*?\}\}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\([^)]*\)|\[[^\]]*\]|\S)+/g;
const OPTION = /^(--[A-Za-z][\w-]*|-[io])(=|$)/;
const FLAGS = ['--code', '--confidence', '--dry-run', '--fresh', '--join', '--raw'];
const CONSTANT = /^(true|false|null|~|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$/i;
const SCALARS = ['Literal', 'QuotedLiteral', 'BlockLiteralContent'];

export function manifestSpans(text, tree) {
  const start = text.indexOf('%%telo');
  const spans = [[start, start + '%%telo'.length, 'magic']];
  let tag = null;
  tree.iterate({
    enter({ name, from, to, node }) {
      if (name === 'Tag') {
        tag = text.slice(from, to);
        spans.push([from, to, 'tag']);
      } else if (name === 'DirectiveEnd') {
        spans.push([from, to, 'magic']);
      } else if (SCALARS.includes(name)) {
        const tagged = node.parent.name === 'Tagged' || node.parent.parent?.name === 'Tagged';
        const isItem = /Sequence|Mapping/.test(node.parent.name);
        spans.push(...scalarSpans(text, node, tagged && !isItem ? tag : null));
      }
    }
  });
  return spans;
}

function scalarSpans(text, { name, from, to, parent }, tag) {
  if (parent.name === 'Key') {
    return [[from, to, 'key']];
  }
  if (tag === '!ref' || tag === '!cel') {
    return [[from, to, tag === '!ref' ? 'name' : 'expression']];
  }
  if (name === 'Literal' && CONSTANT.test(text.slice(from, to))) {
    return [[from, to, 'number']];
  }
  return tag === '!literal' ? [] : expressions(text, from, to);
}

export function* promptSpans(text) {
  const start = text.indexOf('%%');
  const end = (text + '\n').indexOf('\n', start);
  const raw = yield* magicLine(text, start, end);
  yield* raw ? [] : expressions(text, end, text.length);
}

/** Whether the end of `text` is in the words of a line magic of ours. */
export function endsInLineMagic(text) {
  return text.slice(text.lastIndexOf('\n') + 1).search(LINE_MAGIC) >= 0;
}

export function* pythonSpans(text, tree) {
  for (const match of text.matchAll(LINE_MAGIC)) {
    const start = match.index + match[1].length;
    if (!tree.resolveInner(start, 1).name.endsWith('String')) {
      yield* magicLine(text, start, start + match[2].length);
    }
  }
}

/** The magic, its name, its options and its prompt. Returns whether `--raw` is among them. */
function* magicLine(text, from, to) {
  const [magic, ...words] = text.slice(from, to).matchAll(WORD);
  const span = (word, style) => [from + word.index, from + word.index + word[0].length, style];
  const wanted = /ai_(map|eval)$/.test(magic[0]) ? ['name', 'prose'] : ['name'];
  let [done, raw, isValue] = [span(magic)[1], false, false];
  yield span(magic, 'magic');
  for (const word of words) {
    const option = OPTION.exec(word[0]);
    if (isValue) {
      yield* prose(text, done, span(word)[1], raw, 'value');
      isValue = false;
    } else if (option || word[0] === '--') {
      yield span(word, 'option');
      raw ||= word[0] === '--raw';
      isValue = option?.[2] === '' && !FLAGS.includes(word[0]);
    } else if (wanted.length) {
      yield span(word, wanted.shift());
    } else {
      break;
    }
    done = span(word)[1];
    if (word[0] === '--') {
      break;
    }
  }
  yield* prose(text, done, to, raw);
  return raw;
}

function* prose(text, from, to, raw, style = 'prose') {
  for (const span of raw ? [] : expressions(text, from, to)) {
    yield [from, span[0], style];
    yield span;
    from = span[1];
  }
  yield [from, to, style];
}

/** Each `${{ }}`. Its code may hold braces and quoted `}}`. */
function* expressions(text, from, to) {
  const part = text.slice(from, to);
  for (let start = part.indexOf('${{'); start >= 0; ) {
    const end = endOfCode(part, start + 3);
    yield [from + start, from + (end ?? start + 3), 'expression'];
    start = end ? part.indexOf('${{', end) : -1;
  }
}

function endOfCode(text, start) {
  let depth = 0;
  STRING_OR_BRACE.lastIndex = start;
  for (const { 0: token, index } of text.matchAll(STRING_OR_BRACE)) {
    if (token === '}' && depth === 0 && text[index + 1] === '}') {
      return index + 2;
    }
    depth = Math.max(0, depth + (token === '{') - (token === '}'));
  }
  return null;
}
