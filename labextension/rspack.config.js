module.exports = {
  optimization: {
    // The default ids are hashes of absolute paths, so two clones would build different files.
    moduleIds: 'natural',
    // A package that is merged into another is left out of third-party-licenses.json.
    concatenateModules: false
  }
};
