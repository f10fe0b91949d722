"""Routes, the access guard, and the components and figures that pages share."""
