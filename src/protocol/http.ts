export const APPROVAL_HEADER = 'X-OrcaRouter-Firewall-Approval'
export const RUN_HEADER = 'X-Holdpoint-Run'
export const SIGNATURE_HEADER = 'X-Orca-Signature'

export const MAX_BODY_BYTES = 1024 * 1024
export const MAX_WAIT_SECONDS = 55
