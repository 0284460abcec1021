// The selected node, and the dialogs that change it.

import {call, loggedIn, notify} from './api.js';
import {editable, encode, formats, fromBase64, likelyFormat} from './data.js';
import {$, ask, choice, field, h, href, muted, number, plural, sessionLink, show, table, visible} from './dom.js';

export const parentOf = path => path.slice(0, path.lastIndexOf('/')) || '/';
export const nameOf = path => path.slice(path.lastIndexOf('/') + 1);
export const join = (parent, name) => (parent === '/' ? '' : parent) + '/' + name;

// lineage lists the root, and every node down to path.
export const lineage = path => path.split('/').filter(Boolean).reduce((paths, name) => [...paths, join(paths.at(-1), name)], ['/']);

// shown is the node on screen. Its bytes are null for null data.
let shown = {};

// Small data is always read again: a quota's usage changes without a new mzxid.
const smallData = 4096;
export const knownData = path => shown.path === path && shown.format && shown.stat.dataLength > smallData ? shown.stat.mzxid : undefined;
export const knownMissing = path => shown.path === path && shown.missing;
export const knownChildren = path => shown.path === path ? shown.stat?.numChildren : undefined;

export function showNode(params, {stat, data, acl, problem}) {
  const {path} = params;
  const before = shown;
  const fresh = data !== undefined && (data !== before.data || path !== before.path || !before.format);
  shown = {
    path, stat, missing: problem?.code === 'missing',
    data: fresh ? data : before.data, bytes: fresh ? (data === null ? null : fromBase64(data)) : before.bytes,
  };
  show($('node-path'), lineage(path).map((step, i) => [i > 1 && muted('/'), crumb(step, path)]));
  Object.assign($('node-problem'), {textContent: problem?.error, hidden: !problem});
  $('node-body').hidden = Boolean(problem);
  $('edit').disabled = Boolean(problem);
  $('delete').disabled = Boolean(problem) || path === '/';
  $('create').disabled = problem ? problem.code !== 'denied' : stat.ephemeralOwner !== '0x0';
  if (problem) return;

  const bytes = shown.bytes ?? new Uint8Array();
  shown.likely = fresh ? likelyFormat(bytes) : before.likely;
  shown.format = Object.hasOwn(formats, params.as) ? params.as : shown.likely;
  if (fresh || shown.format !== before.format) showData(bytes);
  show($('formats'), Object.entries({text: 'Text', json: 'JSON', hex: 'Hex'}).map(([as, label]) =>
    h('a', {href: href('tree', {...params, as}), 'aria-current': as === shown.format && 'true'}, label)));
  show($('stat'), statRows(stat).map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));
  show($('acl'), table(['Who', 'May'], acl.map(({Scheme, ID, Perms}) => [
    h('bdi', {class: 'mono'}, visible(`${Scheme}:${ID}`)),
    ['read', 'write', 'create', 'delete', 'admin'].filter((_, bit) => Perms >> bit & 1).join(', ') || 'none',
  ])));
}

function crumb(step, path) {
  const name = h('bdi', {}, visible(nameOf(step) || '/'));
  return step === path ? name : h('a', {href: href('tree', {path: step})}, name);
}

function showData(bytes) {
  $('data-size').textContent = plural(bytes.length, 'byte');
  $('data').className = shown.format;
  $('data').replaceChildren(bytes.length ? formats[shown.format](bytes) : muted(shown.bytes ? 'Empty' : 'No data'));
  URL.revokeObjectURL($('download').href);
  Object.assign($('download'), {
    hidden: !bytes.length, download: nameOf(shown.path) || 'root',
    href: URL.createObjectURL(new Blob([bytes], {type: 'application/octet-stream'})),
  });
}

const time = ms => ms ? new Date(ms).toLocaleString('sv-SE', {timeZoneName: 'short'}) : '–';

const statRows = stat => [
  ['version', String(stat.version)], ['numChildren', number(stat.numChildren)],
  ['ephemeralOwner', stat.ephemeralOwner === '0x0' ? muted('none') : sessionLink(stat.ephemeralOwner)],
  ['ctime', time(stat.ctime)], ['mtime', time(stat.mtime)],
  ['czxid', stat.czxid], ['mzxid', stat.mzxid], ['pzxid', stat.pzxid],
  ['cversion', String(stat.cversion)], ['aversion', String(stat.aversion)],
];

const dataFields = ({encoding, data}) => [
  field('Data', h('textarea', {name: 'data', rows: 10, spellcheck: 'false'}, data)),
  field('Read it as', choice('encoding', {text: 'Text (UTF-8)', hex: 'Hex'}, encoding)),
];
const checkbox = (name, label) => h('label', {}, h('input', {type: 'checkbox', name}), ' ' + label);
const targetOf = ({path, stat}) => ({path, czxid: stat.czxid, version: stat.version});

$('create').onclick = () => {
  const parent = shown.path;
  ask({
    title: 'New child of ' + visible(parent), verb: 'Create',
    body: [
      field('Name', h('input', {name: 'name', required: true, autocomplete: 'off', spellcheck: 'false'})),
      dataFields({encoding: 'text', data: ''}),
      checkbox('sequential', 'Add a sequence number to the name'),
      loggedIn() && checkbox('private', 'Allow only my login, not everyone'),
    ],
    submit: async form => {
      const {path} = await call('create', {
        path: join(parent, form.name), data: encode(form), sequential: 'sequential' in form, private: 'private' in form,
      });
      location.hash = href('tree', {path});
    },
  });
};

$('edit').onclick = () => {
  const target = targetOf(shown);
  ask({
    title: 'Edit ' + visible(target.path), verb: 'Save',
    body: [
      dataFields(editable(shown.bytes ?? new Uint8Array())),
      h('p', {class: 'muted note'}, `It is saved only if the node is still at version ${target.version}.`),
    ],
    submit: form => call('set', {...target, data: encode(form)}),
  });
};

$('delete').onclick = async () => {
  const target = targetOf(shown), ephemeral = shown.stat.ephemeralOwner !== '0x0';
  try {
    target.descendants = shown.stat.numChildren && await call('count', target);
  } catch (error) {
    return notify(error.message);
  }
  ask({
    title: 'Delete ' + visible(target.path), verb: 'Delete', danger: true,
    body: h('p', {},
      target.descendants ? `This also deletes the ${plural(target.descendants, 'node')} below it. ` : '',
      ephemeral && 'A session owns it, and may go on acting as if it held it. ', 'It cannot be undone.'),
    submit: async () => {
      await call('delete', target);
      location.hash = href('tree', {path: parentOf(target.path)});
    },
  });
};
