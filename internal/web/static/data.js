// A node's bytes as text, JSON and hex.

import {h, muted, number} from './dom.js';

const maxHexBytes = 64 << 10;
const maxJSONLength = 256 << 10;
const maxIndent = 32;

export const fromBase64 = text => Uint8Array.from(atob(text), c => c.charCodeAt(0));
const toBase64 = bytes => btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(''));
const hexOf = bytes => Array.from(bytes, byte => byte.toString(16).padStart(2, '0')).join(' ');
const textOf = bytes => new TextDecoder('utf-8', {ignoreBOM: true}).decode(bytes);
const isBinary = text => /[\0-\x08\x0e-\x1f\ufffd]/.test(text);

function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function likelyFormat(bytes) {
  const text = textOf(bytes);
  if (isBinary(text)) return 'hex';
  return /^\s*[[{]/.test(text) && text.length <= maxJSONLength && isJSON(text) ? 'json' : 'text';
}

// jsonView indents the tokens as they are written. Parsing and printing would round large numbers and drop repeated keys.
function jsonView(bytes) {
  const text = textOf(bytes);
  if (text.length > maxJSONLength) return muted(`This is too long to indent; the limit is ${number(maxJSONLength)} characters.`);
  if (!isJSON(text)) return muted('This is not JSON.');
  const tokens = text.match(/"(?:[^"\\]|\\.)*"|\[\s*]|{\s*}|[[\]{},:]|[^\s[\]{},:]+/g), out = new DocumentFragment();
  let depth = 0;
  const newline = () => '\n' + '  '.repeat(Math.min(depth, maxIndent));
  tokens.forEach((token, i) => {
    if (token === '{' || token === '[') { depth++; out.append(token + newline()); }
    else if (token === '}' || token === ']') { depth--; out.append(newline() + token); }
    else if (token === ',') out.append(token + newline());
    else if (token === ':') out.append(': ');
    else out.append(h('span', {class: tokens[i + 1] === ':' ? 'key' : token[0] === '"' ? 'string' : 'literal'}, token));
  });
  return out;
}

function hexView(bytes) {
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, maxHexBytes); at += 16) {
    const row = bytes.subarray(at, at + 16);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, '.');
    lines.push(`${at.toString(16).padStart(8, '0')}  ${hexOf(row).padEnd(47)}  ${letters}`);
  }
  if (bytes.length > maxHexBytes) lines.push(`… and ${number(bytes.length - maxHexBytes)} more bytes; download the data to see them.`);
  return lines.join('\n');
}

export const formats = {text: textOf, json: jsonView, hex: hexView};

// editable gives hex for whatever a text box would alter, such as a carriage return.
export function editable(bytes) {
  const text = textOf(bytes);
  return isBinary(text) || text.includes('\r') ? {encoding: 'hex', data: hexOf(bytes)} : {encoding: 'text', data: text};
}

// encode turns what was typed into base64.
export function encode({encoding, data}) {
  if (encoding === 'text') return toBase64(new TextEncoder().encode(data.replaceAll('\r\n', '\n')));
  const digits = data.replace(/\s/g, '');
  if (digits.length % 2 || /[^0-9a-f]/i.test(digits)) throw new Error('Write hex as pairs of digits, such as 00 ff 1a.');
  return toBase64(Uint8Array.from(digits.match(/../g) ?? [], pair => parseInt(pair, 16)));
}
