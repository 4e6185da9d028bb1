// What is typed into a form's `data-draft` fields stays in the tab until it is saved or discarded, and so
// survives a reload, a link and a new sign-in. Hidden fields are kept too: a draft remembers its base version.
type Field = HTMLInputElement | HTMLTextAreaElement

/** The storage entry that names the draft whose form was sent last. */
const SENT = 'sent'

const fieldsOf = (form: Element): Field[] => [...form.querySelectorAll<Field>('[data-draft]')]

function store(form: Element, key: string): void {
  sessionStorage.setItem(
    key,
    String(new URLSearchParams(fieldsOf(form).map(({ name, value }) => [name, value]))),
  )
}

function restore(form: Element, key: string): void {
  const draft = new URLSearchParams(sessionStorage.getItem(key) ?? '')
  const changed = fieldsOf(form).filter(({ name, value }) => (draft.get(name) ?? value) !== value)
  const isHidden = ({ type }: Field): boolean => type === 'hidden'
  if (changed.every(isHidden)) return
  for (const field of changed) field.value = draft.get(field.name) ?? ''
  form.querySelector('[data-restored]')?.removeAttribute('hidden')
  form.querySelector('[data-outdated]')?.toggleAttribute('hidden', !changed.some(isHidden))
}

export function keepDrafts(): void {
  // A notice is shown only after a form has done its work.
  if (document.getElementById('notice')) sessionStorage.removeItem(sessionStorage.getItem(SENT) ?? SENT)
  sessionStorage.removeItem(SENT)

  for (const form of document.querySelectorAll<HTMLElement>('[data-draft-key]')) {
    const { draftKey: key = '', edited } = form.dataset
    if (edited) store(form, key)
    else restore(form, key)
    form.addEventListener('input', () => store(form, key))
    form.addEventListener('submit', () => sessionStorage.setItem(SENT, key))
    form.querySelector('[data-restored] a')?.addEventListener('click', () => sessionStorage.removeItem(key))
  }
  document.querySelector('form.account')?.addEventListener('submit', () => sessionStorage.clear())
}
