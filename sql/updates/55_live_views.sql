
-- Records the live views that version 0.1.0 made. This needs the view owned_live_view, and so follows the views.
UPDATE owned_objects o SET live_view = (SELECT l.view FROM owned_live_view l WHERE l.target = o.target::oid)
WHERE deleted_column IS NOT NULL;
