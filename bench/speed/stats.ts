export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]

export const median = (values) => quantile(values, 0.5)
