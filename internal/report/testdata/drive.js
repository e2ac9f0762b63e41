// The browser test adds this to a page. It acts as a reader would, and leaves what it saw in the title.

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
function one(selector) {
  const element = document.querySelector(selector);
  if (!element) throw new Error(`nothing matches ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/** @param {string[]} keys */
function press(...keys) {
  for (const key of keys) document.dispatchEvent(new KeyboardEvent("keydown", { key }));
}

const plotWidth = () => one(".plot").getBoundingClientRect().width;

// The steps are in the window, and their picture is below it.
one(".timeline").style.marginTop = "2000px";
press("ArrowRight");
const movedUnseen = document.querySelector(".steps [aria-current]") !== null;

one(".timeline").scrollIntoView();
press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft");
const step = one(".steps [aria-current] .ordinal").textContent;
const status = one("output").textContent;

const fitted = plotWidth();
press("+", "+");
const zoom = plotWidth() / fitted;
const guide = one(".guide[aria-current]").getBoundingClientRect().left;
const view = one(".scroller").getBoundingClientRect();

/** @returns {string[]} the labels that an edge of the view cuts */
const clipped = () => Array.from(one(".plot").querySelectorAll(".label")).filter((label) => {
  const { left, right } = label.getBoundingClientRect();
  return label.textContent && (left < view.left - 3 || right > view.right + 3);
}).map((label) => label.textContent ?? "");

const cut = clipped();
// Scroll until the first hold begins out of view.
press("+", "+");
one(".scroller").scrollLeft += one(".plot .hold").getBoundingClientRect().left - view.left + 200;
one(".scroller").dispatchEvent(new Event("scroll"));
const holdBeganEarlier = one(".plot .hold").getBoundingClientRect().left < view.left;
const holdLabel = holdBeganEarlier ? Array.from(one(".plot").querySelectorAll(".on-hold"), (label) => label.textContent).join("") : "";
cut.push(...clipped());
press("0");
cut.push(...clipped());

one(".command.guilty + .reach").dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
const tip = one("#tip").hidden ? "" : one("#tip").textContent;

for (const details of document.querySelectorAll("details")) details.open = true;
const frame = one("iframe");
frame.addEventListener("load", () => {
  if (!frame.hasAttribute("srcdoc")) return;
  // A narrow frame stands in for a phone: headless Chromium has a least window width.
  const phone = document.body.appendChild(document.createElement("iframe"));
  phone.style.width = "390px";
  phone.srcdoc = `<!doctype html>${one("style").outerHTML}${one("main").outerHTML.replace(/<iframe.*?<\/iframe>/gs, "")}`;
  phone.addEventListener("load", () => {
    const root = phone.contentDocument?.documentElement;
    document.title = JSON.stringify({
      step, status, zoom, tip, movedUnseen, cut, holdLabel,
      stepInView: view.left <= guide && guide <= view.right,
      zoomAfterReset: plotWidth() / fitted,
      injected: document.querySelectorAll("img, i").length,
      text: document.body.innerText,
      requests: performance.getEntriesByType("resource").length,
      sandbox: frame.getAttribute("sandbox"),
      phoneOverflow: root ? root.scrollWidth - root.clientWidth : -1,
    });
  });
});
