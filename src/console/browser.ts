// The console's only script, which runs in the browser as it is compiled. Every page works without it.
const REFRESH_MS = 2000

/**
 * Nothing that is on screen moves: a row that has left the queue stays, dimmed, and a new one is added
 * at the end. Dimmed rows are cleared only while nobody can see the tab.
 */
function mergeQueue(queue: Element, fresh: Document): void {
  for (const row of [...queue.children]) {
    const isGone = !fresh.getElementById(row.id)
    row.classList.toggle('gone', isGone)
    if (isGone && document.hidden) row.remove()
  }
  for (const row of fresh.querySelectorAll('#queue > li')) {
    if (!document.getElementById(row.id)) queue.append(document.importNode(row, true))
  }
  for (const part of fresh.querySelectorAll('[data-live]')) {
    const shown = document.getElementById(part.id)
    if (shown && !shown.isEqualNode(part)) shown.replaceChildren(...part.childNodes)
  }
  document.title = fresh.title
}

async function keepFresh(queue: Element): Promise<void> {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS))
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) })
      if (response.redirected) return location.reload()
      if (response.ok) mergeQueue(queue, new DOMParser().parseFromString(await response.text(), 'text/html'))
      document.body.classList.toggle('stale', !response.ok)
    } catch {
      document.body.classList.add('stale')
    }
  }
}

function selectLine(editor: HTMLTextAreaElement, line: number): void {
  const lines = editor.value.split('\n')
  const end = lines.slice(0, line).join('\n').length
  editor.focus()
  editor.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end)
  editor.scrollTop = (editor.scrollHeight * (line - 4)) / lines.length
}

const queue = document.querySelector('#queue')
if (queue) void keepFresh(queue)

const editor = document.querySelector<HTMLTextAreaElement>('textarea#policy')
for (const link of document.querySelectorAll<HTMLElement>('[data-line]')) {
  link.addEventListener('click', (event) => {
    event.preventDefault()
    if (editor) selectLine(editor, Number(link.dataset.line))
  })
}

// Turns a page that answered a form into a plain visit, so that reloading does not send the form again.
history.replaceState(null, '')
