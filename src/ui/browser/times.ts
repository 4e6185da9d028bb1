// The server writes every time in UTC, and a page shows it in its reader's zone.
const local = new Intl.DateTimeFormat('en-US', {
  year: 'numeric',
  month: '2-digit',
  day: '2-digit',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
})

export function showLocalTimes(page: Document): Document {
  for (const time of page.querySelectorAll('time')) {
    if (!time.textContent?.endsWith(' UTC')) continue
    const { year, month, day, hour, minute, second, timeZoneName } = Object.fromEntries(
      local.formatToParts(new Date(time.dateTime)).map(({ type, value }) => [type, value]),
    )
    const seconds = /:\d\d:/.test(time.textContent) ? `:${second}` : ''
    time.title = time.textContent
    time.textContent = `${year}-${month}-${day} ${hour}:${minute}${seconds} ${timeZoneName}`
  }
  return page
}
