// Who holds each lock, who waits, and what each session owns and watches.

import {call, follow, notify, rest} from './api.js';
import {$, badge, h, href, muted, nodeLink, number, sessionLink, show, table} from './dom.js';
import {nameOf} from './node.js';

let params = {};

export function openSessions(asked) {
  params = asked;
  if ($('sessions-filter') !== document.activeElement) $('sessions-filter').value = params.filter ?? '';
  $('sessions-title').textContent = params.id ? 'Session ' + params.id : 'Locks and sessions';
  follow(async signal => {
    const start = performance.now();
    const {locks, sessions} = await call('sessions', {id: params.id, filter: params.filter?.trim()}, signal);
    notify('');
    showLocks(locks);
    showSessions(sessions);
    await rest(start, 400, signal);
  });
}

$('sessions-filter').oninput = event => location.replace(href('sessions', {...params, filter: event.target.value}));

const others = ({rows = [], total}, text) => total > rows.length && h('p', {class: 'muted note'}, `and ${number(total - rows.length)} ${text}`);
const address = who => who.address ? h('span', {class: 'mono'}, who.address) : muted('not on this server');

function showLocks(locks) {
  show($('locks'),
    locks.rows?.map(({path, tickets}) => h('section', {class: 'card lock'},
      h('h2', {}, nodeLink(path)),
      table(null, tickets.rows.map(ticket => [
        ticket.holds ? badge('holds', 'good') : badge('waits', 'warn'), sessionLink(ticket.id), address(ticket),
        nodeLink(ticket.path, '#' + Number(nameOf(ticket.path).slice(-10))),
      ])),
      others(tickets, 'more in the queue'))),
    others(locks, 'more locks; filter to find one'),
    !locks.total && !params.id && h('p', {class: 'card empty'}, params.filter ? 'No lock matches.' : 'No lock or election is under way.'));
}

const paths = list => list.total
  ? [list.rows.map(({path, kinds}) => h('div', {}, nodeLink(path, shorten(path)), kinds?.map(kind => badge(kind)))), others(list, 'more')]
  : muted('–');

// shorten cuts the random part that recipes put in a name. The link's title has all of it.
const shorten = path => path.replace(/([0-9a-f]{6})[0-9a-f-]{26,}(?=[-_])/, '$1…');

function showSessions(sessions) {
  $('sessions-count').textContent = number(sessions.total);
  if (!sessions.total) return show($('sessions'), muted(params.id && !params.filter ? 'This session has ended.' : 'No session matches.'));
  show($('sessions'),
    table(['Session', 'Client', 'Timeout', 'Ephemeral nodes', 'Watches'], sessions.rows.map(session => [
      sessionLink(session.id), session.own ? badge('this page') : address(session), `${session.timeout / 1000} s`,
      paths(session.ephemerals), paths(session.watches),
    ])),
    others(sessions, 'more sessions; filter to find one'));
}
