"""Running things again: releases, audits of sealed runs, and repairs."""
