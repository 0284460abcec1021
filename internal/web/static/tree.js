// The tree. Each open folder shows one page of its children, so its size does not matter.

import {call, follow, notify, rest} from './api.js';
import {$, badge, h, href, number, visible} from './dom.js';
import {join, knownChildren, knownData, knownMissing, lineage, nameOf, parentOf, showNode} from './node.js';

const maxFolders = 64;

// folders maps each open path to its prefix, the cursors of the pages so far, and the page last read.
const folders = new Map();
// rows maps keys to elements, which are reused so that focus and typing survive an update.
let rows = new Map();
let params = {};
let reveal = false;

function openFolder(path) {
  const folder = folders.get(path) ?? {prefix: '', cursors: []};
  folders.delete(path);
  folders.set(path, folder);
  if (folders.size > maxFolders) folders.delete([...folders.keys()].find(other => other !== '/'));
  return folder;
}

function closeFolder(path) {
  for (const other of folders.keys()) if (other === path || other.startsWith(join(path, ''))) folders.delete(other);
}

export function openTree(asked) {
  const line = lineage(asked.path ?? '/'), path = line.at(-1);
  reveal = path !== params.path;
  params = {...asked, path};
  if (reveal) (path === '/' ? line : line.slice(0, -1)).forEach(openFolder);
  if (asked.prefix || asked.after) {
    const folder = openFolder(path);
    folder.prefix = asked.prefix ?? '';
    if (folder.cursors.at(-1) !== asked.after) folder.cursors = asked.after ? [asked.after] : [];
  }
  document.title = visible(path) + ' · Warren';
  draw();
  follow(refresh);
}

async function refresh(signal) {
  const view = {
    node: params.path, have: knownData(params.path),
    folders: [...folders].map(([path, {prefix, cursors}]) => ({path, prefix, after: cursors.at(-1)})),
  };
  const start = performance.now();
  const answer = await call('tree', view, signal);
  signal.throwIfAborted();
  notify('');
  for (const [path, folder] of folders) folder.page = answer.folders[path];
  showNode(params, answer.node);
  draw();
  if (reveal) rows.get('node' + params.path)?.scrollIntoView({block: 'nearest'});
  reveal = false;
  await rest(start, 200, signal);
  await call('changes', {...view, after: answer.zxid}, signal);
}

// go puts a folder's page in the URL. Arrow keys replace the history's entry instead of adding one.
function go(path, {replace} = {}) {
  const folder = folders.get(path);
  const target = href('tree', {path, as: params.as, prefix: folder?.prefix, after: folder?.cursors.at(-1)});
  if (target === location.hash) follow(refresh);
  else if (replace) location.replace(target);
  else location.hash = target;
}

function toggle(path) {
  if (folders.has(path)) closeFolder(path);
  else openFolder(path);
  go(path, {replace: true});
}

function turnPage(path, forward) {
  const folder = folders.get(path);
  if (forward && folder?.page?.more) folder.cursors.push(folder.page.children.at(-1).name);
  else if (!forward && folder?.cursors.length) folder.cursors.pop();
  else return;
  folder.page.more = false; // Until the new page is in.
  go(path);
}

function* rowsOf(path, child, depth) {
  const folder = folders.get(path), page = folder?.page;
  yield nodeRow(path, child, depth, folder);
  if (!page) return;
  if (page.more || folder.prefix || folder.cursors.length) yield pagerRow(path, depth + 1, folder);
  const children = [...page.children];
  // The way to the selected node is shown even if it is on another page, or in a folder that cannot be listed.
  const next = lineage(params.path)[depth + 1];
  const partial = page.more || folder.prefix || folder.cursors.length || page.problem?.code === 'denied';
  if (partial && next && !knownMissing(next) && parentOf(next) === path && !children.some(({name}) => name === nameOf(next))) {
    children.unshift({name: nameOf(next), children: knownChildren(next), apart: !page.problem});
  }
  for (const c of children) yield* rowsOf(join(path, c.name), c, depth + 1);
  if (page.problem?.code === 'denied') yield noteRow(path, depth + 1, 'You may not list its children.');
  else if (!children.length && partial) yield noteRow(path, depth + 1, 'No more names match.');
}

function row(key, depth, make) {
  const element = rows.get(key) ?? make();
  element.style.setProperty('--depth', depth);
  return [key, element];
}

function nodeRow(path, child, depth, folder) {
  const [key, element] = row('node' + path, depth, () => h('div', {
    class: 'row', role: 'treeitem', title: visible(path), 'aria-level': depth + 1, 'data-path': path,
    click: event => {
      if (event.target.matches('[aria-expanded] .twisty')) return toggle(path);
      if (element.ariaExpanded === 'false') openFolder(path);
      go(path);
    },
  }));
  const selected = path === params.path;
  element.ariaSelected = selected;
  element.tabIndex = selected ? 0 : -1;
  element.ariaExpanded = child.children || path === '/' || folder?.page?.children.length ? Boolean(folder) : null;
  const content = JSON.stringify(child);
  if (element.content !== content) {
    element.content = content;
    // A sequence number stays in sight when the name before it is cut short.
    const [, name, tail] = visible(child.name).match(/^(.*?)(\d{10})?$/);
    element.replaceChildren(...h('div', {},
      h('span', {class: 'twisty'}), h('bdi', {class: 'name'}, name), tail && h('span', {class: 'tail'}, tail),
      child.ephemeral && badge('ephemeral', 'warn'), child.denied && badge('no access'), child.apart && badge('not on this page'),
      child.children > 0 && h('span', {class: 'count'}, number(child.children))).children);
  }
  return [key, element];
}

function pagerRow(path, depth, folder) {
  const [key, element] = row('pager' + path, depth, () => h('div', {class: 'row aside pager', role: 'group'},
    h('input', {
      type: 'search', placeholder: 'Names starting with', 'aria-label': 'Names starting with', spellcheck: 'false',
      input: event => {
        Object.assign(folders.get(path), {prefix: event.target.value, cursors: []});
        go(path, {replace: true});
      },
    }),
    h('button', {click: () => turnPage(path, false)}, 'Previous'),
    h('button', {click: () => turnPage(path, true)}, 'Next')));
  const [input, previous, next] = element.children;
  if (input !== document.activeElement) input.value = folder.prefix;
  previous.ariaDisabled = !folder.cursors.length;
  next.ariaDisabled = !folder.page.more;
  return [key, element];
}

const noteRow = (path, depth, text) => row(text + path, depth, () => h('div', {class: 'row aside', role: 'note'}, text));

function draw() {
  const tree = $('tree'), hadFocus = document.activeElement.matches('[role=treeitem]');
  const fresh = new Map(rowsOf('/', {name: '/'}, 0));
  for (const [key, element] of rows) if (!fresh.has(key)) element.remove();
  rows = fresh;
  let place = tree.firstChild;
  for (const element of rows.values()) {
    if (element === place) place = place.nextSibling;
    else tree.insertBefore(element, place);
  }
  // If the selected node has gone, its nearest ancestor keeps the keyboard's place.
  const current = lineage(params.path).map(path => rows.get('node' + path)).findLast(Boolean);
  current.tabIndex = 0;
  if (hadFocus) current.focus({preventScroll: !reveal});
}

$('tree').onkeydown = event => {
  const item = event.target;
  if (!item.matches('[role=treeitem]') || event.altKey || event.ctrlKey || event.metaKey) return;
  const items = [...$('tree').querySelectorAll('[role=treeitem]')], at = items.indexOf(item), {path} = item.dataset;
  const select = other => {
    other?.focus();
    if (other) go(other.dataset.path, {replace: true});
  };
  const paged = rows.has('pager' + path) ? path : parentOf(path);
  const action = {
    ArrowDown: () => select(items[at + 1]), ArrowUp: () => select(items[at - 1]),
    Home: () => select(items[0]), End: () => select(items.at(-1)),
    ArrowRight: () => item.ariaExpanded === 'false' ? toggle(path) : item.ariaExpanded && select(items[at + 1]),
    ArrowLeft: () => item.ariaExpanded === 'true' ? toggle(path) : select(rows.get('node' + parentOf(path))),
    Enter: () => item.ariaExpanded && toggle(path),
    PageDown: () => turnPage(paged, true), PageUp: () => turnPage(paged, false),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
};

$('goto').onsubmit = event => {
  event.preventDefault();
  const path = lineage($('goto-path').value).at(-1);
  $('goto-path').value = '';
  $('tree').querySelector('[tabindex="0"]').focus();
  openFolder(path);
  go(path);
};
