const PAGE_SIZE = 40;
const foldCase = (text) => text.normalize("NFC").toLowerCase();
const getDistinctValues = (values) => [...new Set(values.filter(Boolean))].sort();
const hasHumanAnnotations = posts.some((post) => post.human);
const getPrimaryPrediction = (post) => post.lanes[getElement("first").value];
const getSecondaryPrediction = (post) => post.lanes[getElement("second").value];
let matchingPosts = [];

// Returns the indices of the words that `prediction` marks as harmful, or undefined if it is harmful with no rationale.
function getHarmfulWords(prediction) {
  if (!prediction?.marks) return prediction?.benign && !prediction.status ? new Set() : undefined;
  return new Set([...prediction.marks].flatMap(
      (mark, word) =>
          (mark === "2" || (mark === "1" && !prediction.benign && !prediction.explains_benign) ? [word] : [])));
}

// One minus the Jaccard index of the harmful words: the primary explainer's against the human or else the secondary
// ones.
function computeDisagreement(post) {
  const primaryWords = getHarmfulWords(getPrimaryPrediction(post));
  const referenceWords = getHarmfulWords(hasHumanAnnotations ? post.human : getSecondaryPrediction(post));
  if (!primaryWords || !referenceWords) return -1;
  const unionSize = new Set([...primaryWords, ...referenceWords]).size;
  return unionSize === 0 ? 0 : 1 - (primaryWords.size + referenceWords.size - unionSize) / unionSize;
}

const ERROR_FILTERS = {
  "All posts": () => true,
  "Wrong label": (post) => getPrimaryPrediction(post)?.wrong === true,
  "Harm missed": (post) => post.human?.benign === false && getPrimaryPrediction(post)?.benign === true,
  "False alarm": (post) => post.human?.benign === true && getPrimaryPrediction(post)?.benign === false,
  "Right label": (post) => getPrimaryPrediction(post)?.wrong === false,
};
const SORT_KEYS = {
  "File order": () => 0,
  "Disagreement": (post) => -computeDisagreement(post),
  "Least certain": (post) => getPrimaryPrediction(post)?.p ?? 2,
};

// Highlights whole words, to preserve cursive joining. No word gets the harmful color under a benign label.
function renderWords(post, prediction, colorClass) {
  const scores = prediction.scores ?? [];
  const minScore = Math.max(0, scores.reduce((a, b) => Math.min(a, b), Infinity));
  const maxScore = scores.reduce((a, b) => Math.max(a, b), -Infinity);
  return post.words.map((word, i) => {
    const mark = prediction.marks[i] ?? "0";
    const intensity =
        maxScore > minScore ? Math.max(0, scores[i] - minScore) / (maxScore - minScore) : Number(mark !== "0") * 0.6;
    const span =
        createElement("span", {class: `w ${mark === "2" ? (prediction.benign ? "plain" : "harm") : colorClass}`}, word);
    span.classList.toggle("on", mark !== "0");
    span.style.setProperty("--depth", (mark === "0" ? 0.25 * intensity ** 2 : 0.2 + 0.45 * intensity).toFixed(2));
    if (/^[@#]\w/.test(word)) span.dir = "ltr";
    if (scores.length > 0) span.title = `Score ${scores[i]}`;
    return [span, " "];
  });
}

function renderPrediction(post, name, prediction = {
  marks: ""
}) {
  const colorClass = prediction.benign ? "safe" : prediction.benign === false ? "harm" : "plain";
  const label = prediction.label && `${prediction.label}${prediction.p ? ` ${prediction.p.toFixed(2)}` : ""}`;
  const statusText = prediction.status ? `no answer: ${prediction.status}` : prediction.wrong && "✗ wrong label";
  // Under a benign label, the least benign words are not evidence for that label.
  const wordColorClass = prediction.benign && prediction.seeks_harm ? "plain" :
      prediction.explains_benign                                    ? "safe" :
                                                                      colorClass;
  const formatScore = (value) => (Math.round(100 * value) / 100).toFixed(2);
  const faithfulness =
      prediction.check &&
      createElement(
          "span", {class: "check", title: "How far the probability falls without the rationale, and with it alone"},
          `comprehensiveness ${formatScore(prediction.check[0])}, sufficiency ${formatScore(prediction.check[1])}`);
  return createElement(
      "div", {class: "lane"},
      createElement(
          "div", {class: "who"}, createElement("bdi", {}, name),
          label && createElement("span", {class: `tag ${colorClass}`}, label),
          statusText && createElement("span", {class: "wrong"}, statusText), faithfulness),
      createElement("p", {class: "text", dir: getTextDirection(post)}, renderWords(post, prediction, wordColorClass)));
}

// By the majority of the letters, since a post in Urdu often starts with a Latin name.
function getTextDirection(post) {
  const text = post.words.join("");
  const rtlLetterCount = text.match(/[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Thaana}\p{sc=Syriac}\p{sc=Nko}]/gu)?.length ?? 0;
  return 2 * rtlLetterCount > (text.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "ltr";
}

function renderPost(post) {
  const selectedExplainers = [getElement("first").value, getElement("second").value].filter(Boolean);
  const disagreement = computeDisagreement(post);
  return createElement(
      "article", {},
      createElement(
          "div", {class: "about"}, createElement("bdi", {}, post.id),
          disagreement > 0 && createElement("span", {}, `disagreement ${disagreement.toFixed(2)}`)),
      createElement(
          "div", {class: "lanes"}, hasHumanAnnotations && renderPrediction(post, "Human", post.human),
          selectedExplainers.map(
              (explainerIndex) =>
                  renderPrediction(post, report.lanes[explainerIndex], post.lanes[explainerIndex] ?? undefined)),
          post.softening && renderRewrite(post, getTextDirection(post))));
}

function showNextPage() {
  const shownCount = getElement("list").childElementCount;
  populateElement(getElement("list"), {}, matchingPosts.slice(shownCount, shownCount + PAGE_SIZE).map(renderPost));
  getElement("more").hidden = shownCount + PAGE_SIZE >= matchingPosts.length;
}

function showPosts() {
  const terms = foldCase(getElement("search").value).split(/\s+/).filter(Boolean);
  const [label, predicted, errors, order] = ["label", "predicted", "errors", "order"].map((id) => getElement(id).value);
  const getSearchText = (post) => (post.searchText ??= foldCase(`${post.id} ${post.words.join(" ")}`));
  matchingPosts =
      posts
          .filter(
              (post) => (!label || post.human?.label === label) &&
                  (!predicted || getPrimaryPrediction(post)?.label === predicted))
          .filter((post) => ERROR_FILTERS[errors](post) && terms.every((term) => getSearchText(post).includes(term)))
          .map((post) => [SORT_KEYS[order](post), post])
          .sort((a, b) => a[0] - b[0])
          .map(([, post]) => post);
  getElement("count").textContent =
      `${matchingPosts.length.toLocaleString("en")} of ${posts.length.toLocaleString("en")} posts`;
  getElement("list").replaceChildren();
  showNextPage();
}

function revealPosts() {
  getElement("reader").hidden = false;
  getElement("reveal").hidden = true;
}

// Replaces the options of the select element `id`. Each of `choices` is [value, text].
function setOptions(id, choices, isVisible = true) {
  getElement(id).replaceChildren(...choices.map(([value, text = value]) => createElement("option", {value}, text)));
  getElement(id).parentElement.hidden = !isVisible;
}

const matrix = createElement("figure", {id: "matrix"});

function showMatrix(labels, predictions) {
  const counts = labels.map((label) => {
    const labelPosts = posts.filter((post) => post.human?.label === label);
    return predictions.map(
        (predicted) => labelPosts.filter((post) => getPrimaryPrediction(post)?.label === predicted).length);
  });
  const renderCell = (row) => (count, column) => {
    const button = createElement("button", {type: "button", title: "Show these posts"}, count.toLocaleString("en"));
    button.style.background =
        `rgba(var(--safe), ${0.06 + 0.7 * count / Math.max(1, counts[row].reduce((a, b) => a + b))})`;
    button.onclick = () => {
      getElement("label").value = labels[row];
      getElement("predicted").value = predictions[column];
      showPosts();
      getElement("posts").scrollIntoView();
    };
    return createElement("td", {}, button);
  };
  matrix.hidden = labels.length === 0 || predictions.length === 0;
  matrix.replaceChildren(
      createElement("figcaption", {}, `Confusion matrix of ${report.lanes[getElement("first").value]}`),
      createElement(
          "table", {class: "matrix"},
          createElement(
              "tr", {}, createElement("td", {}), predictions.map((name) => createElement("th", {scope: "col"}, name))),
          labels.map(
              (name, row) => createElement(
                  "tr", {}, createElement("th", {scope: "row"}, name), counts[row].map(renderCell(row))))),
      createElement(
          "p", {class: "note"}, "Rows are human labels and columns predictions. Click a cell to see its posts."));
}

function updateExplainer() {
  const predictions = getDistinctValues(posts.map((post) => getPrimaryPrediction(post)?.label));
  setOptions("predicted", [["", "Any"], ...predictions.map((name) => [name])], predictions.length > 0);
  showMatrix(labels, predictions);
}

const labels = getDistinctValues(posts.map((post) => post.human?.label));
const explainers = report.lanes.map((name, explainerIndex) => [String(explainerIndex), name]);
setOptions("label", [["", "Any"], ...labels.map((name) => [name])], labels.length > 0);
setOptions("errors", Object.keys(ERROR_FILTERS).map((name) => [name]), labels.length > 0);
setOptions(
    "order",
    Object.keys(SORT_KEYS)
        .filter((name) => name !== "Disagreement" || hasHumanAnnotations || explainers.length > 1)
        .map((name) => [name]));
setOptions("first", explainers, explainers.length > 1);
setOptions("second", [["", "Nothing"], ...explainers], explainers.length > 1);
getElement("second").value = explainers.length > 1 ? "1" : "";
getElement("figures").append(matrix);
updateExplainer();
showPosts();

getElement("controls").onsubmit = (event) => event.preventDefault();
getElement("controls").oninput = (event) => {
  if (event.target.id === "first") updateExplainer();
  showPosts();
};
getElement("reveal").onclick = revealPosts;
getElement("more").onclick = showNextPage;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showNextPage(), {
  rootMargin: "400px"
}).observe(getElement("more"));

getElement("posts").hidden = posts.length === 0;
getElement("plots").hidden = matrix.hidden && getElement("figures").childElementCount === 1;
const sections = [...document.querySelectorAll("section:not([hidden])")];
if (sections.length > 1)
  populateElement(
      getElement("contents"), {},
      sections.map((section) => createElement("a", {href: `#${section.id}`}, section.firstElementChild.textContent)));
