"""Graft-SFT and Graft-DPO on trl's trainers, and the record of a run."""
