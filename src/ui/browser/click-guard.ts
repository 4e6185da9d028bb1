// click-guard.css guards a button that has just appeared, and this script a button that has just moved.
const guarded = (): HTMLElement[] => [
  ...document.querySelectorAll<HTMLElement>('form[method="post"] [type="submit"]'),
]

/** Makes these buttons ignore the pointer again, as if they had just appeared. */
export function guard(buttons = guarded()): void {
  for (const button of buttons) button.style.animation = 'none'
  // Measuring makes the browser apply the change, without which it would see no new animation.
  document.body.getBoundingClientRect()
  for (const button of buttons) button.style.animation = ''
}

/** Runs a change to the page, and guards each button that it moved on the screen. */
export function guardingMoves(change: () => void): void {
  const before = guarded().map((button) => ({ button, was: button.getBoundingClientRect() }))
  change()
  const moved = before.filter(({ button, was }) => {
    const now = button.getBoundingClientRect()
    return Math.hypot(now.x - was.x, now.y - was.y) >= 1
  })
  guard(moved.map(({ button }) => button))
}
