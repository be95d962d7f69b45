from shop.prices import with_tax

TOTAL = with_tax("250")
