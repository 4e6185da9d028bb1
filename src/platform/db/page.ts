/** The first rows that fit into `max` bytes together, and always at least one, so that paging moves on. */
export function withinBytes<Row extends { bytes: number }>(rows: Row[], max: number): Row[] {
  let total = 0
  return rows.filter(({ bytes }, index) => {
    total += bytes
    return index === 0 || total <= max
  })
}
