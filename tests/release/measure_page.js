// What test_site_in_browser.py measures on a page. Each function returns a list of faults.

function visibleTexts() {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const isShown = node.parentElement.checkVisibility({ visibilityProperty: true, opacityProperty: true });
    if (node.data.trim() && isShown && !node.parentElement.closest("svg, .visually-hidden")) texts.push(node);
  }
  return texts;
}

function painted(colour, below, opacity = 1) {
  const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
  return [red, green, blue].map((value, n) => value * alpha * opacity + below[n] * (1 - alpha * opacity));
}

function backgroundOf(element) {
  return element ? painted(getComputedStyle(element).backgroundColor, backgroundOf(element.parentElement)) : [255, 255, 255];
}

function opacityOf(element) {
  return element ? getComputedStyle(element).opacity * opacityOf(element.parentElement) : 1;
}

// As WCAG 2 defines it.
function luminance(colour) {
  const linear = colour.map((value) => value / 255).map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
  return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
}

function faintText() {
  const faults = new Map();
  for (const element of new Set(visibleTexts().map((node) => node.parentElement))) {
    const background = backgroundOf(element);
    const colour = painted(getComputedStyle(element).color, background, opacityOf(element));
    const [dark, light] = [luminance(background), luminance(colour)].sort((a, b) => a - b);
    const contrast = (light + 0.05) / (dark + 0.05);
    if (contrast < 4.5) faults.set(`${element.tagName}.${element.className} ${contrast.toFixed(2)}`, element.textContent);
  }
  return [...faults].map(([kind, text]) => `${kind}: ${text.slice(0, 30)}`);
}

// Everything must lie on the screen, and no box may have to be scrolled sideways.
function cutOff() {
  const faults = [];
  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page is wider than the screen");
  for (const element of document.querySelectorAll("article *:not(pre *, .visually-hidden)")) {
    const clips = getComputedStyle(element).overflowX !== "visible" && element.scrollWidth > element.clientWidth + 1;
    if (clips || element.getBoundingClientRect().right > width + 1) {
      faults.push(`${element.tagName}.${element.className}: ${element.textContent.slice(0, 30)}`);
    }
  }
  for (const button of document.querySelectorAll("button.copybtn")) {
    const [own, code] = [button, button.parentElement.querySelector("pre")].map((one) => one.getBoundingClientRect());
    if (own.left < code.right - 1 && own.bottom > code.top + 1) faults.push("a copy button covers code");
  }
  return [...new Set(faults)];
}
