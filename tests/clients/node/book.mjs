// The one tool that every agent here has.
export const readPage = ({ page }) =>
  page > 0 ? `Page ${page} is about the year ${1900 + page}.` : "Error: no such page.";
