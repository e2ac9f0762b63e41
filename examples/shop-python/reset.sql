INSERT INTO items (id, stock) VALUES (:'item', :'stock')
ON CONFLICT (id) DO UPDATE SET stock = excluded.stock;
