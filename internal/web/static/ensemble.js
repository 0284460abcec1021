// The members, and charts of this server's requests.

import {follow, notify, overview, pause} from './api.js';
import {$, badge, h, muted, number, show, svg, table} from './dom.js';

const tiles = {
  znode_count: 'Nodes', global_sessions: 'Sessions', ephemerals_count: 'Ephemerals',
  watch_count: 'Watches here', outstanding_requests: 'Outstanding here',
};
const tones = {leader: 'good', standalone: 'good', follower: '', observer: '', down: 'bad'};

export function openEnsemble() {
  follow(async signal => {
    const {version, members, figures, samples} = await overview(signal);
    notify('');
    $('version').textContent = version;
    show($('figures'),
      Object.entries(tiles).map(([key, label]) => tile(label, number(figures[key]))), tile('Uptime', duration(figures.uptime)));
    show($('members'), table(['Server', 'Address', 'Role', 'Zxid', 'Lag', 'Clients'], members.map(m => [
      [m.id !== undefined && h('span', {}, m.id), m.self && badge('this one')], h('span', {class: 'mono'}, m.address),
      badge(m.role, tones[m.role] ?? 'warn'), h('span', {class: 'mono'}, m.zxid ?? '–'), m.lag ?? '–', m.clients ?? '–',
    ])));
    chart($('chart-rate'), samples ?? [], [['reads', 'rate'], ['writes', 'rate']]);
    chart($('chart-latency'), samples ?? [], [['reads', 'mean'], ['reads', 'p99'], ['writes', 'mean'], ['writes', 'p99']]);
    await pause(1000, signal);
  });
}

const tile = (label, value) => h('div', {class: 'card'}, muted(label), h('b', {}, value));

function duration(ms) {
  const [size, unit] = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min']].find(([size]) => ms >= 2 * size) ?? [1e3, 's'];
  return `${Math.floor(ms / size)} ${unit}`;
}

const brief = value => value.toLocaleString('en-US', {notation: 'compact', maximumSignificantDigits: 3});

// roundUp gives a top of the scale whose quarters are round too.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find(step => step * power >= value);
}

function chart(parent, samples, series) {
  const width = parent.clientWidth, height = 200, left = 44, right = width - 6, top = 8, bottom = height - 22;
  const end = samples.at(-1)?.at ?? 0, spanMs = samples.length > 60 ? 300e3 : 60e3;
  const ceiling = roundUp(Math.max(0, ...series.flatMap(([kind, key]) => samples.map(s => s[kind][key] ?? 0))) || 1);
  const x = at => right - Math.min((end - at) / spanMs, 1) * (right - left), y = value => bottom - value / ceiling * (bottom - top);
  const classOf = (kind, key) => kind + (key === 'p99' ? ' faint' : '');
  const label = (kind, key) => {
    const last = samples.at(-1)?.[kind][key];
    return `${kind}${key === 'rate' ? '' : ' ' + key} ${last === undefined ? '–' : brief(last)}`;
  };
  // A second without requests has no latency, and so breaks the line.
  const line = (kind, key) => samples.map((s, i) => s[kind][key] === undefined ? '' :
    `${samples[i - 1]?.[kind][key] === undefined ? 'M' : 'L'}${x(s.at).toFixed(1)} ${y(s[kind][key]).toFixed(1)}h0`).join('');
  show(parent,
    svg('svg', {class: 'chart', viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': series.map(s => label(...s)).join(', ')},
      [0, 1, 2, 3, 4].map(quarter => ceiling * quarter / 4).map(value => [
        svg('line', {x1: left, x2: right, y1: y(value), y2: y(value)}),
        svg('text', {x: left - 8, y: y(value) + 4, 'text-anchor': 'end'}, brief(value)),
      ]),
      svg('text', {x: left, y: height - 5}, `${spanMs / 60e3} min ago`),
      svg('text', {x: right, y: height - 5, 'text-anchor': 'end'}, 'now'),
      series.map(s => svg('path', {class: classOf(...s), d: line(...s)}))),
    h('div', {class: 'legend'}, series.map(s => h('span', {class: classOf(...s)}, label(...s)))));
}
