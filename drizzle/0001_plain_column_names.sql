ALTER TABLE "approvals" RENAME COLUMN "words" TO "agent_notes";--> statement-breakpoint
ALTER TABLE "approvals" RENAME COLUMN "grounds" TO "ruling";
