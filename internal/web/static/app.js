// Routes, the header and the keyboard.

import {logIn, logOut, loggedIn, notify, showIdentity} from './api.js';
import {$, ask, choice, field, h} from './dom.js';
import {openEnsemble} from './ensemble.js';
import {openSessions} from './sessions.js';
import {openTree} from './tree.js';

const views = {tree: openTree, sessions: openSessions, ensemble: openEnsemble};

function route() {
  const [, asked, query] = location.hash.match(/^#\/(\w+)\??(.*)/s) ?? [];
  const current = Object.hasOwn(views, asked) ? asked : 'tree';
  if ($('view-' + current).hidden) notify('');
  for (const name of Object.keys(views)) {
    $('view-' + name).hidden = name !== current;
    $('nav-' + name).ariaCurrent = name === current ? 'page' : null;
  }
  document.title = $('nav-' + current).textContent + ' · Warren';
  views[current](Object.fromEntries(new URLSearchParams(query)));
}

$('login').onclick = () => ask({
  title: 'Log in', verb: 'Log in',
  body: [
    field('User', h('input', {name: 'user', required: true, autocomplete: 'username'})),
    field('Password', h('input', {name: 'password', type: 'password', autocomplete: 'current-password'})),
    field('Scheme', choice('scheme', {digest: 'digest (as in addauth)', sasl: 'SASL DIGEST-MD5'})),
    h('p', {class: 'muted note'}, 'The digest scheme accepts any password. A wrong one just matches no ACL.'),
  ],
  submit: async credentials => { await logIn(credentials); route(); },
});

// A reload drops everything that the login was shown.
$('logout').onclick = () => { logOut(); location.reload(); };

const root = document.documentElement;
root.dataset.theme = localStorage.getItem('theme') ?? '';
$('theme').onclick = () => {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme = next === system ? '' : next);
};

const shortcuts = {
  '1 2 3': 'Tree, locks and sessions, ensemble', '/': 'Go to a path, or filter', 't': 'Move to the tree',
  '↑ ↓ Home End': 'Select a node', '→ ←': 'Open or close it', 'PgDn PgUp': 'Next or previous page of its siblings',
  'n': 'New child', 'e': 'Edit', 'Delete': 'Delete', 'Ctrl+Enter': 'Save', 'Esc': 'Cancel',
};
$('help').onclick = () => ask({
  title: 'Keyboard',
  body: h('dl', {}, Object.entries(shortcuts).map(([keys, meaning]) =>
    [h('dt', {}, keys.split(' ').map(key => [h('kbd', {}, key), ' '])), h('dd', {}, meaning)])),
});

const buttons = {1: 'nav-tree', 2: 'nav-sessions', 3: 'nav-ensemble', '?': 'help', n: 'create', e: 'edit', Delete: 'delete'};
const places = {'/': 'main:not([hidden]) input', t: 'main:not([hidden]) [role=treeitem][tabindex="0"]'};
document.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || $('dialog').open || event.target.matches('input')) return;
  const button = $(buttons[event.key]), place = document.querySelector(places[event.key] ?? ':not(*)');
  if (button?.checkVisibility()) button.click();
  else if (place) place.focus();
  else return;
  event.preventDefault();
};

addEventListener('hashchange', route);
addEventListener('pagehide', () => loggedIn() || logOut());
document.addEventListener('visibilitychange', route);
showIdentity();
route();
