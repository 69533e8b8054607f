0 |user u1 |ad a1 price:5.82
0 |user u0 |ad a0 price:5.45
1 |user u2 |ad a1 price:6.29
1 |user u1 |ad a0 price:5.84
1 |user u1 |ad a0 price:5.71
