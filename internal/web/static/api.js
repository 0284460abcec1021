// Calls to the server, and this tab's session.

import {$, visible} from './dom.js';

let session = JSON.parse(sessionStorage.getItem('session'));
let opening, following;

async function request(name, options) {
  let response;
  try {
    response = await fetch('api/' + name, options);
  } catch (error) {
    throw options.signal?.aborted ? error : new Error('The server cannot be reached.');
  }
  if (!response.headers.get('Content-Type')?.includes('json')) throw new Error(await response.text());
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), {code: body.code});
  return body;
}

const post = (name, body, options) => request(name, {
  method: 'POST', body: JSON.stringify(body),
  headers: {'Content-Type': 'application/json', 'Warren-Session': session?.token ?? ''}, ...options,
});

function setSession(next) {
  session = next;
  sessionStorage.setItem('session', JSON.stringify(session));
  showIdentity();
}

export function showIdentity() {
  $('identity').textContent = visible(session?.identities.filter(name => !name.startsWith('ip:')).join(', ') ?? '');
  $('login').hidden = loggedIn();
  $('logout').hidden = !loggedIn();
}

export const loggedIn = () => Boolean(session?.loggedIn);

export async function logIn(credentials) {
  const next = await post('login', credentials);
  if (session && !credentials.scheme) return; // A login overtook this anonymous session.
  endSession();
  setSession({...next, loggedIn: Boolean(credentials.scheme)});
}

// logOut stops the view first, which would otherwise open another session.
export function logOut() {
  following?.abort();
  endSession();
}

function endSession() {
  if (session) post('logout', {}, {keepalive: true}).catch(() => {}); // Or it ends when idle.
  setSession(null);
}

export const overview = signal => request('overview', {signal});

// call opens a session when there is none. A call that finds its session gone has done nothing.
export async function call(name, body, signal, again = true) {
  signal?.throwIfAborted();
  if (!session) await (opening ??= logIn({}).finally(() => { opening = null; }));
  const used = session;
  try {
    return await post(name, body, {signal});
  } catch (error) {
    if (error.code !== 'session') throw error;
    if (session === used) setSession(null);
    if (used.loggedIn) throw new Error('Your login has ended. Log in again.');
    if (!again) throw error;
    return call(name, body, signal, false);
  }
}

export const pause = (ms, signal) => new Promise(resolve => {
  const done = () => { clearTimeout(timer); signal.removeEventListener('abort', done); resolve(); };
  const timer = setTimeout(done, signal.aborted ? 0 : ms);
  signal.addEventListener('abort', done);
});

// rest makes a view wait longer the longer it took to read, so that a busy server is asked less.
export const rest = (start, leastMs, signal) => pause(Math.min(Math.max(leastMs, 4 * (performance.now() - start)), 3000), signal);

// follow repeats step until the next follow, so one view at a time is live. A hidden tab asks for nothing.
export async function follow(step) {
  following?.abort();
  const {signal} = following = new AbortController();
  while (!signal.aborted && !document.hidden) {
    try {
      await step(signal);
    } catch (error) {
      if (signal.aborted) return;
      notify(error.message);
      // Asking again would not help, and each refusal is a line in the server's log.
      if (error.code === 'off' || error.code === 'login') return document.querySelector('main:not([hidden])').toggleAttribute('hidden');
      await pause(2000, signal);
    }
  }
}

export function notify(text) {
  if ($('notice').textContent !== text) Object.assign($('notice'), {textContent: text, hidden: !text});
}
