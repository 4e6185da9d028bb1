// The queue remembers, for the tab, which calls are ticked and which row the reviewer left from.
const LEFT_FROM = 'left from'
const TICKED = 'ticked'

const positionOf = (element: Element | null | undefined): string =>
  element?.closest<HTMLElement>('[data-position]')?.dataset.position ?? ''

/** The row that was opened gets the focus back, or the one after it if it has been decided since. */
function keepPlace(list: HTMLElement): void {
  const key = `${LEFT_FROM} ${list.dataset.place}`
  const leftFrom = Number(sessionStorage.getItem(key))
  sessionStorage.removeItem(key)
  const links = [...list.querySelectorAll('a')]
  if (leftFrom) (links.find((link) => Number(positionOf(link)) >= leftFrom) ?? links.at(-1))?.focus()

  const leaveFrom = (element: Element | null): void => sessionStorage.setItem(key, positionOf(element))
  list.addEventListener('click', ({ target }) => target instanceof Element && leaveFrom(target.closest('a')))
  list.closest('form')?.addEventListener('submit', () => leaveFrom(list.querySelector(':checked')))
}

function keepTicks(list: HTMLElement, all: HTMLInputElement): void {
  const key = `${TICKED} ${list.dataset.place}`
  const boxes = (): HTMLInputElement[] => [...list.querySelectorAll('input')]
  function update(): void {
    const ticked = boxes().filter(({ checked }) => checked)
    sessionStorage.setItem(key, ticked.map(({ value }) => value).join())
    all.checked = ticked.length > 0 && ticked.length >= list.querySelectorAll('li:not(.gone)').length
    all.indeterminate = ticked.length > 0 && !all.checked
    document.getElementById('tick-count')?.replaceChildren(`${ticked.length} ticked on this page`)
  }
  const remembered = sessionStorage.getItem(key)?.split(',') ?? []
  for (const box of boxes()) box.checked = remembered.includes(box.value)
  update()
  list.addEventListener('change', update)
  all.addEventListener('change', () => {
    for (const box of boxes()) box.checked = all.checked && !box.closest('.gone')
    update()
  })
  // Enter on a tick leads to the buttons, which are otherwise a tab for each row away.
  for (const ticks of [list, all])
    ticks.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' || !(event.target instanceof HTMLInputElement)) return
      event.preventDefault()
      document.querySelector<HTMLElement>('.ticked [value=approved]')?.focus()
    })
  all.parentElement?.removeAttribute('hidden')
}

export function enhanceQueue(): void {
  const list = document.getElementById('queue')
  const all = document.querySelector<HTMLInputElement>('#tick-all')
  if (list && all) keepTicks(list, all)
  if (list) keepPlace(list)
}
