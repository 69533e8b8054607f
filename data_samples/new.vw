'2-0000 |user country=de device=phone visits:2 |ad topic=travel position=3
'2-0001 |user country=fr device=desktop visits:3 |ad topic=travel position=4
'2-0002 |user country=br device=tablet visits:2 |ad topic=loans position=1
'2-0003 |user country=jp device=tablet visits:11 |ad topic=loans position=5
'2-0004 |user country=fr device=phone visits:1 |ad topic=games position=5
