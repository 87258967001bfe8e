// Renders a post's rewrite as a word diff, with its metrics and the alternative rewrites.
function renderRewrite(post, direction) {
  const {outcome, harm, similarity, replaced, judged, others} = post.softening;
  const hasReplacements = replaced !== undefined;
  const formatMetrics = (harm, similarity) => `harm ${harm.toFixed(2)}, similarity ${similarity.toFixed(2)}`;
  const words =
      post.words.map((word, i) => (replaced?.[i] === undefined ? [word, " "] : [
                       createElement("del", {}, word), " ", replaced[i] && createElement("ins", {}, replaced[i]), " "
                     ]));
  const renderAlternative = (alternative) => createElement(
      "p", {class: "note"}, createElement("bdi", {}, alternative.text),
      ` (${formatMetrics(alternative.harm, alternative.similarity)})`);
  return createElement(
      "div", {class: "lane"},
      createElement(
          "div", {class: "who"}, "Rewrite",
          createElement(
              "span", {class: `tag ${{softened: "safe", unchanged: "plain", still_harmful: "harm"}[outcome]}`},
              outcome.replace("_", " ")),
          hasReplacements && createElement("span", {class: "check"}, formatMetrics(harm, similarity)),
          judged !== undefined && createElement("span", {class: "check"}, `judged ${judged.toFixed(2)}`)),
      hasReplacements && createElement("p", {class: "text", dir: direction}, words),
      !hasReplacements && outcome !== "unchanged" && createElement("p", {class: "note"}, "No rewrite was found."),
      others &&
          createElement("details", {}, createElement("summary", {}, "Runners-up"), others.map(renderAlternative)));
}
