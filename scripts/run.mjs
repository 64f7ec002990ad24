// Every npm script starts here. It keeps to old syntax, so that an old Node gets as far as the message.
const [major, minor] = process.versions.node.split(".").map(Number);

if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Planlock needs Node.js 20.19 or later, and this is ${process.versions.node}. Install a newer one.`);
  process.exit(1);
}

import("./tasks.mjs")
  .then(({ runTask }) => runTask(process.argv[2], process.argv.slice(3)))
  .catch((error) => {
    console.error(error.name === "SetUpError" ? error.message : error);
    process.exit(1);
  });
