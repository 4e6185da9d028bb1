/** Newer browsers carry out a button's `command` by themselves. This gives older ones the same dialogs. */
export function enableDialogButtons(): void {
  document.addEventListener('click', (event) => {
    const button = event.target instanceof Element ? event.target.closest('[commandfor]') : null
    const dialog = document.getElementById(button?.getAttribute('commandfor') ?? '')
    if (!(dialog instanceof HTMLDialogElement)) return
    event.preventDefault()
    if (button?.getAttribute('command') === 'close') dialog.close()
    else dialog.showModal()
  })
}
