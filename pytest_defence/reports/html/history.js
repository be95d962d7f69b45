// The view is whatever the address's fragment says, so links work. Each entry of the history also
// holds the place where the reader left it, so Back returns there.

let view;
let isTyping = false;

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [path, state, validator, code, q] = ["path", "state", "validator", "code", "q"]
    .map((key) => given.get(key) ?? "");
  const lacksSlash = path && !isKnown(path) && isKnown(`${path}/`);
  return { path: lacksSlash ? `${path}/` : path, state: ORDER.includes(state) ? state : "", validator, code, q };
}

function address(changes) {
  return `#${new URLSearchParams(Object.entries({ ...view, ...changes }).filter(([, value]) => value))}`;
}

const go = (changes) => visit(address(changes));
const toggle = (key, value) => go({ [key]: view[key] === value ? "" : value });
const linkTo = (path) => h("a.path", { href: address({ path }) }, pathText(path));
const keyed = (key) => [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
const controls = () => [...document.querySelectorAll("main :is(a, button, summary)")];

/** Show another view, as a new entry of the history. */
function visit(target) {
  const before = view;
  const place = {
    unfolded,
    open: [...document.querySelectorAll("details[open]")].map((details) => details.dataset.key),
    focus: controls().indexOf(document.activeElement),
    listing: $("#listing").scrollTop,
    page: scrollY,
  };
  history.replaceState(place, "");
  history.pushState(null, "", target);
  arrive(null);
  const moved = before.path !== view.path || before.validator !== view.validator;
  if (moved && $("#map").getBoundingClientRect().bottom < innerHeight / 4) $("#states").scrollIntoView();
}

/** Draw the view in the address, and return to the reader's place in it if there is one. */
function arrive(place) {
  isTyping = false;
  unfolded = place?.unfolded ?? new Map();
  show();
  if (!place) return;
  for (const key of place.open) keyed(key)?.unfold();
  controls()[place.focus]?.focus({ preventScroll: true });
  $("#listing").scrollTop = place.listing;
  scrollTo(0, place.page);
}

/** A search is one entry of the history, however many keys it takes. */
function search(q) {
  if (isTyping) {
    history.replaceState(null, "", address({ q }));
    arrive(null);
  } else {
    go({ q });
  }
  isTyping = true;
}

/** Redrawing replaces the control that has the focus, so give it to that control's successor. */
function keepingFocus(redraw) {
  const before = document.activeElement;
  const wasInListing = $("#listing").contains(before);
  redraw();
  if (before.checkVisibility?.() ?? before.isConnected) return;
  const same = keyed(before.dataset.key);
  if (same) same.focus({ preventScroll: true });
  else ($("#listing a") ?? $("#listing")).focus({ preventScroll: wasInListing });
}
