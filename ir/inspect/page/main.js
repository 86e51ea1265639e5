// Starts the page.

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function connectButtons() {
  const actions = {
    "zoom-in": () => zoomBy(ZOOM_STEP),
    "zoom-out": () => zoomBy(1 / ZOOM_STEP),
    "zoom-reset": () => look({ zoom: 1 }),
    "zoom-fit": fit,
    leave: leaveBody,
    save: savePicture,
    theme: switchTheme,
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

// A badge in the header, so that a problem is seen whatever the panel shows.
function announceProblems() {
  const bySeverity = Map.groupBy(summary.problems, (problem) => problem.severity);
  const counts = [...bySeverity].map(([severity, problems]) => counted(problems.length, severity));
  const badge = link(counts.join(", "), "#", showSummary);
  if (counts.length)
    byId("damage").replaceWith(Object.assign(badge, { id: "damage", className: worstOf(summary.problems) }));
}

document.title = summary.name;
announceProblems();
followAddress();
connectButtons();
connectViewport();
connectSearch();
connectNavigation();
connectKeyboard();
