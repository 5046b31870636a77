// Sphinx looks for pages that have every word of a query, so it finds nothing for a pasted error message. This puts the
// headings of the Errors page first, by how many words in a row each shares with the query.
"use strict";

const ERRORS = "docs/errors";
const ENOUGH_WORDS = 4;
const LONGEST_IN_A_URL = 1000; // servers refuse a long one, and a traceback can have many thousand characters

function wordsOf(text) {
  // All numbers count as one word. Only 0 is kept apart, since "corrupted record at 0" has a cause of its own.
  return text.toLowerCase().replace(/[1-9]\d*/g, "1").match(/[a-z]+|\d+/g) ?? [];
}

function longestSharedRun(words, others) {
  let longest = 0;
  for (let start = 0; start < words.length; start++) {
    for (let otherStart = 0; otherStart < others.length; otherStart++) {
      let run = 0;
      while (start + run < words.length && words[start + run] === others[otherStart + run]) run++;
      longest = Math.max(longest, run);
    }
  }
  return longest;
}

// The best comes first. Each is a result as Sphinx has them: page, title, anchor, description, score, file, kind.
function matchingMessages(query) {
  const asked = wordsOf(query);
  const page = Search._index.docnames.indexOf(ERRORS);
  const found = [];
  for (const [title, places] of Object.entries(Search._index.alltitles)) {
    const anchor = places.find(([file]) => file === page)?.[1];
    if (!anchor) continue;
    const heading = wordsOf(title);
    const run = longestSharedRun(heading, asked);
    const isWholeQuery = run === asked.length && run >= 3;
    if (run >= ENOUGH_WORDS || run === heading.length || isWholeQuery) {
      const score = run + run / (heading.length + 1); // of equal runs, the one that covers more of its heading
      found.push([ERRORS, `Errors > ${title}`, `#${anchor}`, null, score, `${ERRORS}.md`, "title"]);
    }
  }
  return found.sort((one, other) => other[4] - one[4]);
}

function extendSearch() {
  const search = Search._performSearch;
  Search._performSearch = (query, searchTerms, excludedTerms, highlightTerms, objectTerms) => {
    const usual = search(query, searchTerms, excludedTerms, highlightTerms, objectTerms);
    const messages = matchingMessages(query);
    if (messages.length) {
      // Marks on each word of a message would cover the page.
      localStorage.removeItem("sphinx_highlight_terms");
      highlightTerms.clear();
    }
    const others = usual.filter(([page, , anchor]) => !messages.some((one) => one[0] === page && one[2] === anchor));
    return [...others, ...messages.reverse()]; // Sphinx shows the last first
  };

  // The summary of a heading starts right below it.
  const summary = Search.makeSearchSummary;
  Search.makeSearchSummary = (html, terms, anchor) => summary(html, anchor ? [""] : terms, anchor);

  // What is kept out of the index is kept out of the summaries too.
  const toText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".no-search").forEach((element) => element.remove());
    if (anchor) page.querySelector(`${anchor} > h3`)?.remove(); // it is the result's title already
    return toText(page.documentElement.outerHTML, anchor);
  };
}

// A long query goes after the #, which is not sent to the server.
function sendLongQuery(event) {
  const query = event.target.elements.q.value;
  if (query.length > LONGEST_IN_A_URL) {
    event.preventDefault();
    addEventListener("hashchange", () => location.reload());
    const url = new URL(event.target.action);
    url.search = ""; // on the page of results, that is the last query
    url.hash = `q=${encodeURIComponent(query)}`;
    location.href = url;
  }
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("form[role=search]").forEach((form) => form.addEventListener("submit", sendLongQuery));
  if (typeof Search !== "undefined") {
    extendSearch();
    const longQuery = new URLSearchParams(location.hash.slice(1)).get("q");
    if (longQuery) Search.performSearch(longQuery);
  }
});
