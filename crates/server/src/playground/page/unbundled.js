// Stands for the page's scripts in a build that could not bundle them.

const note = Object.assign(document.createElement("p"), { className: "note", role: "alert" });
note.textContent =
  "This tollbox was built without Node.js and npm, or could not reach npm's registry, so it has no playground. " +
  "The API works. To get the playground, install both and build tollbox again.";
document.getElementById("toolbar")?.remove();
document.querySelector("main")?.replaceWith(note);
