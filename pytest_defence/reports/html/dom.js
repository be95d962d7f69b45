"use strict";
// Makes elements. All data becomes text through `h`, and never markup.

const $ = (selector) => document.querySelector(selector);

function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, size) => items.reduce((total, item) => total + size(item), 0);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Lay out a path so that it wraps at a slash, and a right-to-left name keeps its place. */
const pathText = (path) => path.split(/(\/)/).flatMap((part) => (
  part === "/" ? [part, h("wbr")] : part && h("bdi", { dir: "ltr" }, part)
));

const joined = (parts, separator) => parts.flatMap((part, index) => (index ? [separator, part] : [part]));

/** How many items each long list shows, by its key, once the reader has asked for more. */
let unfolded = new Map();

/** Fill `parent` a page at a time, so that a long list costs no more than a short one. */
function paged(key, parent, items, draw, size = 100) {
  function extend(from, to) {
    const drawn = items.slice(from, to).map(draw);
    for (const element of drawn) parent.append(element);
    const rest = items.length - to;
    if (rest <= 0) return drawn;
    const offer = (words, wanted) => h("button", {
      onclick() {
        more.remove();
        unfolded.set(key, wanted);
        const [first] = extend(to, wanted);
        const target = first.querySelector("a, summary") ?? first;
        if (target.tabIndex < 0) target.tabIndex = -1;
        target.focus();
      },
    }, words);
    const more = h(
      parent.matches("ul") ? "li.more" : "div.more", {},
      rest > size && offer(`Show ${size} more`, to + size),
      offer(`Show all ${number(items.length)}`, items.length),
    );
    parent.append(more);
    return drawn;
  }
  extend(0, unfolded.get(key) ?? size);
}
