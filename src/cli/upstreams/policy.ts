import { Document, isSeq } from 'yaml'
import type { UpstreamTool } from '../../protocol/schemas/upstream.js'
import { shorten, visible } from '../../protocol/text.js'

const MAX_DESCRIPTION_LENGTH = 100

function ruleFor(upstream: string, { name, read_only_hint, destructive_hint }: UpstreamTool): object {
  const matcher = { tool_name_glob: `${upstream}.${name}` }
  // As a glob, a name with a star would allow other tools too.
  if (read_only_hint && !name.includes('*')) return { ...matcher, verdict: 'allow' }
  return { ...matcher, verdict: 'pending_approval', risk: destructive_hint ? 'high' : 'medium' }
}

/** Rules for an admin to read, as YAML. The holds come first, and a last rule holds any tool that is added later. */
export function draftPolicy(upstream: string, listed: UpstreamTool[]): string {
  const tools = listed.toSorted((a, b) => Number(a.read_only_hint) - Number(b.read_only_hint))
  const later = {
    label: `other tools of ${upstream}`,
    tool_name_glob: `${upstream}.*`,
    verdict: 'pending_approval',
  }
  const document = new Document({ rules: [...tools.map((tool) => ruleFor(upstream, tool)), later] })
  document.commentBefore = ` A draft from what "${upstream}" says of its own tools. Nothing has checked that a tool
 which calls itself read-only is. Read each rule before you add it to your policy.`
  const rules = document.get('rules')
  for (const [index, { description }] of tools.entries()) {
    const rule = isSeq(rules) && rules.items[index]
    if (rule && description)
      Object.assign(rule, { commentBefore: ` ${visible(shorten(description, MAX_DESCRIPTION_LENGTH))}` })
  }
  return document.toString()
}
