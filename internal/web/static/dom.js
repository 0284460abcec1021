// Building the page. Users' text only ever becomes text nodes and attribute values.

export const $ = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...children.flat(2).filter(child => child || child === 0));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// show touches the page only where something has changed, and keeps the keyboard's place if it does.
export function show(parent, ...children) {
  const fresh = h('div', {}, ...children).childNodes;
  const old = parent.childNodes;
  if (fresh.length === old.length && [...fresh].every((child, i) => child.isEqualNode(old[i]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.getAttribute('href');
  parent.replaceChildren(...fresh);
  if (focused) [...parent.querySelectorAll('a')].find(a => a.getAttribute('href') === focused)?.focus({preventScroll: true});
}

// visible spells out the characters that would hide or reorder a name.
export const visible = text => text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\ufeff]/gu,
  c => '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));

export const number = value => value.toLocaleString('en-US');
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const badge = (text, tone = '') => h('span', {class: 'badge ' + tone}, text);
export const muted = text => h('span', {class: 'muted'}, text);

export const table = (headings, rows) => h('table', {},
  headings && h('thead', {}, h('tr', {}, headings.map(text => h('th', {scope: 'col'}, text)))),
  h('tbody', {}, rows.map(cells => h('tr', {}, cells.map(cell => h('td', {}, cell))))));

export function href(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${view}${query && '?'}${query.replaceAll('%2F', '/')}`;
}

export const nodeLink = (path, text = path) =>
  h('a', {class: 'mono', href: href('tree', {path}), title: visible(path)}, h('bdi', {}, visible(text)));
export const sessionLink = id => h('a', {class: 'mono', href: href('sessions', {id})}, id);

// ask opens the dialog. It stays open, with what was typed, until submit succeeds.
export function ask({title, body, verb, danger, submit}) {
  const dialog = $('dialog'), form = dialog.querySelector('form'), ok = $('dialog-ok');
  $('dialog-title').textContent = title;
  $('dialog-body').replaceChildren(h('div', {}, body));
  $('dialog-error').textContent = '';
  $('dialog-cancel').textContent = verb ? 'Cancel' : 'Close';
  $('dialog-cancel').onclick = () => dialog.close();
  Object.assign(ok, {textContent: verb, hidden: !verb, className: danger ? 'danger' : 'primary'});
  let busy = false;
  form.onkeydown = event => {
    if (verb && event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async event => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      $('dialog-error').textContent = error.message;
    }
    busy = false;
  };
  dialog.showModal();
}

export const field = (label, control) => h('label', {}, label, control);
export const choice = (name, options, chosen) => h('select', {name},
  Object.entries(options).map(([value, text]) => h('option', {value, selected: value === chosen}, text)));
