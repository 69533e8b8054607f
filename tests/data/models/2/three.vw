1 |user u2 |ad a1 price:6.82
0 |user u0 |ad a0 price:5.45
1 |user u2 |ad a1 price:6.29
2 |user u2 |ad a0 price:6.84
2 |user u2 |ad a0 price:6.71
