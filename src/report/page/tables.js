// The data element is an array of the posts, followed by the report.
const posts = JSON.parse(document.getElementById("data").textContent);
const report = posts.pop();
const getElement = (id) => document.getElementById(id);

// Strings become text nodes. Nothing on this page is ever parsed as markup.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(2))
    if (child !== "" && child != null && child !== false) element.append(child);
  return element;
}
const createElement = (tag, attributes, ...children) =>
    populateElement(document.createElement(tag), attributes, children);

function renderTable(scoreTable) {
  const renderCell = ([value, detail, isBest]) =>
      createElement("td", isBest ? {class: "best"} : {}, value, detail && createElement("small", {}, detail));
  const renderRow = (row) => createElement(
      "tr", row.measured ? {} : {class: "aside"}, createElement("th", {scope: "row"}, row.name),
      row.cells.map(renderCell));
  const headings =
      createElement("tr", {}, scoreTable.headings.map((heading) => createElement("th", {scope: "col"}, heading)));
  const table = createElement(
      "table", scoreTable.headings.length < 6 ? {class: "narrow"} : {}, createElement("thead", {}, headings),
      createElement("tbody", {}, scoreTable.rows.map(renderRow)));
  return [
    createElement("div", {class: "scroll"}, table),
    scoreTable.notes.map((note) => createElement("p", {class: "note"}, note))
  ];
}

document.title = getElement("title").textContent = report.title;
for (const scoreTable of report.sheets) {
  if (scoreTable.secondary) {
    getElement("scores").lastChild.append(
        createElement("details", {}, createElement("summary", {}, scoreTable.title), renderTable(scoreTable)));
  } else {
    getElement("scores").append(
        createElement("div", {class: "card"}, createElement("h3", {}, scoreTable.title), renderTable(scoreTable)));
  }
}
getElement("scores").hidden = report.sheets.length === 0;
getElement("provenance").hidden = report.provenance.length === 0;
getElement("provenance")
    .append(createElement(
        "dl", {class: "card"},
        report.provenance.map(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)])));
