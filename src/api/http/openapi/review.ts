// What reviewers and auditors call.
import { z } from 'zod'
import * as approval from '../../../protocol/schemas/approval.js'
import * as approvalList from '../../../protocol/schemas/approval-list.js'
import * as event from '../../../protocol/schemas/event.js'

import { AGENT, FIREWALL, type Operations } from './operation.js'

export const REVIEW_OPERATIONS: Operations = {
  [`POST ${AGENT}/approvals/{id}/callback`]: {
    name: 'decideByCallback',
    summary: 'Decide an approval with a signed request',
    access: 'signature',
    body: approval.callbackRequest,
    answers: { 200: ['The approval, and whether this request counted', approval.decisionAnswer] },
  },
  [`POST ${AGENT}/approvals/{id}/end-standing`]: {
    name: 'endStandingByCallback',
    summary: 'End a standing approval with a signed request',
    access: 'signature',
    body: approval.endStandingRequest,
    answers: {
      200: ['The approval that granted it, and whether it was still in force', approval.decisionAnswer],
    },
  },
  [`GET ${FIREWALL}/standing`]: {
    name: 'listStanding',
    summary: 'List the standing approvals in force',
    access: 'auditor',
    answers: { 200: ['The standing approvals', z.object({ standing: z.array(approval.standingInForce) })] },
  },
  [`DELETE ${FIREWALL}/standing/{id}`]: {
    name: 'endStanding',
    summary: 'End a standing approval',
    access: 'developer',
    answers: { 204: ['It covers no more calls'] },
  },
  'POST /api/workspaces/{id}/callback-check': {
    name: 'checkCallback',
    summary: "Test a signature, made over the workspace's id, without deciding anything",
    access: 'signature',
    answers: { 204: ['The signature is valid'] },
  },
  [`GET ${FIREWALL}/approvals`]: {
    name: 'listApprovals',
    summary: 'List approvals, oldest first',
    access: 'auditor',
    query: approvalList.approvalsQuery,
    answers: { 200: ['A page', approvalList.approvalPage] },
  },
  [`POST ${FIREWALL}/approvals/decisions`]: {
    name: 'decideMany',
    summary: 'Decide up to 100 approvals, each on its own',
    access: 'developer',
    body: approvalList.decisionsRequest,
    answers: { 200: ['What became of each, in order', approvalList.decisionsAnswer] },
  },
  [`GET ${FIREWALL}/approvals/{id}`]: {
    name: 'readApproval',
    summary: 'Read an approval with its masked arguments',
    access: 'auditor',
    answers: { 200: ['The approval', approval.reviewerView] },
  },
  [`PATCH ${FIREWALL}/approvals/{id}`]: {
    name: 'decide',
    summary: 'Decide an approval',
    access: 'developer',
    body: approval.decisionRequest,
    answers: {
      200: [
        'The approval, and whether this request counted',
        approval.reviewerView.extend({ applied: z.boolean() }),
      ],
    },
  },
  [`GET ${FIREWALL}/events`]: {
    name: 'listEvents',
    summary: 'Read the log',
    access: 'auditor',
    query: event.eventsQuery,
    answers: { 200: ['A page', event.eventPage] },
  },
  [`GET ${FIREWALL}/audit`]: {
    name: 'exportLog',
    summary: 'Export the whole log with its checkpoints',
    access: 'auditor',
    answers: { 200: ['JSON Lines', 'application/jsonl'] },
  },
  'GET /.well-known/jwks.json': {
    name: 'readKeys',
    summary: 'Read the public keys that verify receipts and checkpoints',
    access: 'anyone',
    answers: { 200: ['A JSON Web Key Set', z.object({ keys: z.array(z.looseObject({ kid: z.string() })) })] },
  },
}
