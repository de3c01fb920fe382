// Vocabulary 1. An operation that finds nothing to do changes nothing. Approved adapters depend on every detail
// here, so a change of meaning needs a new vocabulary version.
"use strict";

// A number that JavaScript would respell (2^53 + 1, 1.0) travels as its source text.
const exact = (key, value, context) =>
  typeof value === "number" && String(value) !== context.source ? JSON.rawJSON(context.source) : value;
const read = (text) => JSON.parse(text, exact);
const typeOf = (value) =>
  value === null ? "null" : Array.isArray(value) ? "array" : JSON.isRawJSON(value) ? "number" : typeof value;
const isWild = (step) => step === true || step === null;
const has = (value, step) =>
  typeOf(value) === (typeof step === "number" ? "array" : "object") && Object.hasOwn(value, step);
const get = (value, path) => path.reduce((held, step) => (has(held, step) ? held[step] : undefined), value);
const clone = (value) => read(JSON.stringify(value));

// Sets a place, adding the objects that lead to it. False if something else is in the way.
function put(holder, path, value) {
  let depth = 0;
  while (depth < path.length - 1 && has(holder, path[depth])) holder = holder[path[depth++]];
  const [step, ...rest] = path.slice(depth);
  if (!has(holder, step) && (typeOf(holder) !== "object" || typeof step !== "string")) return false;
  if (rest.some((key) => typeof key !== "string")) return false;
  value = rest.reduceRight((inner, key) => ({ [key]: inner }), value);
  // Assignment would treat the key "__proto__" as special.
  Object.defineProperty(holder, step, { value, writable: true, enumerable: true, configurable: true });
  return true;
}

// The path with its wildcards filled in, in every way that the payload offers.
function places(root, path) {
  const wild = path.findIndex(isWild);
  if (wild < 0) return [path];
  const holder = get(root, path.slice(0, wild));
  if (typeOf(holder) !== (path[wild] ? "array" : "object")) return [];
  return (path[wild] ? [...holder.keys()] : Object.keys(holder)).flatMap((key) => places(root, path.with(wild, key)));
}

function transfer(root, at, operation) {
  const keys = at.filter((step, n) => isWild(operation.to[n]));
  const from = operation.from.map((step) => (isWild(step) ? keys.shift() : step));
  const value = get(root, from);
  const present = get(root, at);
  if (value === undefined || (present !== undefined && !operation.replace?.includes(typeOf(present)))) return false;
  if (operation.op === "copy") return put(root, at, clone(value));
  const holder = get(root, from.slice(0, -1));
  return put(root, at, value) && delete holder[from.at(-1)];
}

function cast(value, to) {
  const type = typeOf(value);
  if (type === to || !["string", "number", "boolean"].includes(type)) return undefined;
  const text = type === "string" ? value : JSON.stringify(value);
  if (to === "string") return text;
  if (to === "boolean") return /^(true|false|1|0)$/.test(text) ? text === "true" || text === "1" : undefined;
  if (to === "number") return /^-?(0|[1-9]\d{0,299})(\.\d+)?$/.test(text) ? read(text) : undefined;
  const whole = /^(-?(?:0|[1-9]\d{0,299}))(\.0+)?$/.exec(text);
  return whole && (type === "string" || whole[2]) ? read(whole[1]) : undefined;
}

// Each gives the value's replacement, or undefined to leave it.
const CHANGES = {
  cast: (value, { to }) => cast(value, to),
  wrap(value, { key }) {
    if (value === null || (key === undefined ? Array.isArray(value) : has(value, key))) return undefined;
    return key === undefined ? [value] : { [key]: value };
  },
  unwrap(value, { key }) {
    if (key !== undefined) return get(value, [key]);
    return Array.isArray(value) && value.length === 1 ? value[0] : undefined;
  },
};

// Gives the mark of what acted at this place: "" for the operation, ".N" for one pair of a map, or undefined.
function act(root, at, operation) {
  if (operation.from) return transfer(root, at, operation) ? "" : undefined;
  const value = get(root, at);
  const holder = get(root, at.slice(0, -1));
  if (operation.op === "default") {
    return value === undefined && typeOf(holder) === "object" && put(root, at, clone(operation.value)) ? "" : undefined;
  }
  if (value === undefined) return undefined;
  if (operation.op === "drop") return delete holder[at.at(-1)] ? "" : undefined;
  if (operation.op === "map") {
    const text = JSON.stringify(value);
    const pair = operation.values.findIndex(([old]) => JSON.stringify(old) === text);
    return pair >= 0 && put(root, at, operation.values[pair][1]) ? `.${pair}` : undefined;
  }
  const changed = CHANGES[operation.op](value, operation);
  return changed !== undefined && put(root, at, changed) ? "" : undefined;
}

// JSON texts in; out comes the JSON of [the repaired payload, the marks of the operations that acted].
function adapt(operations, payload) {
  const root = [read(payload)];
  const acted = new Set();
  read(operations).forEach((operation, number) => {
    for (const key of operation.from ? ["from", "to"] : ["path"]) operation[key].unshift(0);
    for (const at of places(root, operation.from ? operation.to : operation.path)) {
      const mark = act(root, at, operation);
      if (mark !== undefined) acted.add(number + mark);
    }
  });
  return JSON.stringify([root[0], [...acted]]);
}
