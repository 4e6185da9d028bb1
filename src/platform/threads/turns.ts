// Bulk work on the main thread takes turns: one piece of it in each round of the event loop, however much is
// waiting. So an ordinary request, which needs a few rounds, waits for a few pieces and not for all.
const waiting: (() => void)[] = []

function grantTurn(): void {
  waiting.shift()?.()
  if (waiting.length > 0) setImmediate(grantTurn)
}

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 1) setImmediate(grantTurn)
  })
}
