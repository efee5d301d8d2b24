// The data that the server put in the page.
export const boot = JSON.parse(document.getElementById("first-data").textContent);
