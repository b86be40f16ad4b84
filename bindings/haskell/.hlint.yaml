# The raw layer keeps the C names.
- ignore: {name: Use camelCase, within: Clpool.Raw.Functions}
