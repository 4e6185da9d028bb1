import { Refusal } from '../../protocol/errors.js'
import type { DecisionResult } from '../../protocol/schemas/approval-list.js'

/**
 * Decides each id in turn, in a transaction of its own, so that one refusal undoes no other decision and a
 * long list takes only one of the gate's connections.
 */
export async function decideMany(
  ids: string[],
  decideOne: (id: string) => Promise<boolean>,
): Promise<DecisionResult[]> {
  const results: DecisionResult[] = []
  for (const id of ids) {
    try {
      results.push({ id, applied: await decideOne(id) })
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      results.push({ id, applied: false, error: { code: error.code, message: error.message } })
    }
  }
  return results
}
